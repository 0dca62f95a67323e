//! The connection to one other worker, kept up by a thread that writes and another that reads.

use std::io::{self, BufReader};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use gale_engine::Backoff;
use gale_engine::wire::{Outgoing, Peer};
use parking_lot::{Condvar, Mutex};

use super::{Event, HANDSHAKE_TIMEOUT, Mesh, PeerAddress};

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);
/// A peer that says nothing for this long is frozen or cut off.
const SILENCE_LIMIT: Duration = Duration::from_secs(5);
const DIAL_PAUSES: Backoff = Backoff::new(Duration::from_millis(2), Duration::from_millis(100));
/// Small frames are read many at a time; large ones go straight into their own buffer.
const READ_BUFFER_BYTES: usize = 8 << 10;

pub struct Link {
    worker: usize,
    peer: Peer,
    state: Mutex<State>,
    change: Condvar,
}

struct State {
    address: PeerAddress,
    /// A connection that the peer dialled, not yet in use.
    offered: Option<TcpStream>,
    current: Option<TcpStream>,
    stopped: bool,
}

impl State {
    fn cut(&self) {
        if let Some(stream) = &self.current {
            // It fails only if the connection is already gone.
            _ = stream.shutdown(Shutdown::Both);
        }
    }
}

impl Link {
    pub fn new(worker: usize, peer: Peer, address: PeerAddress) -> Self {
        let state = State { address, offered: None, current: None, stopped: false };
        Self { worker, peer, state: Mutex::new(state), change: Condvar::new() }
    }

    pub fn epoch(&self) -> u64 {
        self.state.lock().address.epoch
    }

    /// Takes a connection that the peer dialled. It would not have if the last one still worked.
    pub fn offer(&self, stream: TcpStream, epoch: u64) {
        self.change_state(|state| {
            state.address.epoch = epoch.max(state.address.epoch);
            state.offered = Some(stream);
            state.cut();
        });
    }

    /// Follows the peer to another slot, without waiting for its old connection to fall silent.
    pub fn move_to(&self, address: &PeerAddress) {
        self.change_state(|state| {
            if address.epoch > state.address.epoch {
                state.address = address.clone();
                state.cut();
            }
        });
    }

    pub fn stop(&self) {
        self.change_state(|state| {
            state.stopped = true;
            state.cut();
        });
    }

    fn change_state(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.change.notify_all();
    }

    /// The link's thread.
    pub fn run(&self, mesh: &Mesh) {
        // It outlives each connection, so that mail which was never written goes on the next one.
        let mut outgoing = Outgoing::default();
        while let Some(stream) = self.next_connection(mesh) {
            self.peer.connected();
            (mesh.on_event)(Event::Connected(self.worker));
            let cause = self.carry(&stream, &mut outgoing);
            self.state.lock().current = None;
            self.peer.lost();
            if !self.state.lock().stopped {
                (mesh.on_event)(Event::Disconnected(self.worker, cause));
            }
        }
    }

    /// The worker with the lower index dials.
    fn next_connection(&self, mesh: &Mesh) -> Option<TcpStream> {
        let (mut pauses, mut last_problem) = (DIAL_PAUSES, String::new());
        let mut state = self.state.lock();
        while !state.stopped {
            if let Some(stream) = state.offered.take() {
                state.current = stream.try_clone().ok();
                return Some(stream);
            }
            if mesh.worker > self.worker {
                self.change.wait(&mut state);
                continue;
            }
            let address = state.address.clone();
            match parking_lot::MutexGuard::unlocked(&mut state, || self.dial(mesh, &address)) {
                Ok(stream) => state.offered = Some(stream),
                Err(error) => {
                    let (pause, problem) = (pauses.step(), format!("{error:#}"));
                    // The first attempts fail whenever the peer starts a moment later.
                    if pause >= Duration::from_millis(100) && problem != last_problem {
                        tracing::info!("waiting for worker {} at {address}: {problem}", self.worker);
                        last_problem = problem;
                    }
                    self.change.wait_for(&mut state, pause);
                }
            }
        }
        None
    }

    fn dial(&self, mesh: &Mesh, address: &PeerAddress) -> Result<TcpStream> {
        let attempts = (address.host.as_str(), address.port).to_socket_addrs()?;
        let mut attempts = attempts.map(|socket| TcpStream::connect_timeout(&socket, HANDSHAKE_TIMEOUT));
        let first = attempts.next().context("its host name has no address")?;
        let mut stream = first.or_else(|error| attempts.find_map(Result::ok).ok_or(error))?;
        mesh.greet(&mut stream, self.worker)?;
        Ok(stream)
    }

    /// Moves frames both ways until the connection breaks, and returns why it did.
    fn carry(&self, stream: &TcpStream, outgoing: &mut Outgoing) -> io::Error {
        let is_read = AtomicBool::new(true);
        let read = || {
            let result = self.read_frames(stream);
            is_read.store(false, SeqCst);
            _ = stream.shutdown(Shutdown::Both);
            self.peer.interrupt();
            result
        };
        thread::scope(|scope| {
            let reader =
                thread::Builder::new().name(format!("from-{}", self.worker)).spawn_scoped(scope, read)?;
            let mut written = Ok(());
            while written.is_ok() && is_read.load(SeqCst) {
                written = self.peer.send(outgoing, &mut &*stream, HEARTBEAT_INTERVAL);
            }
            _ = stream.shutdown(Shutdown::Both);
            reader.join().unwrap_or_else(|_| Err(io::Error::other("its reader panicked")))
        })
        .unwrap_err()
    }

    fn read_frames(&self, stream: &TcpStream) -> io::Result<std::convert::Infallible> {
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(SILENCE_LIMIT))?;
        let mut reader = BufReader::with_capacity(READ_BUFFER_BYTES, stream);
        loop {
            self.peer.receive(&mut reader).map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => io::Error::other("it was closed"),
                io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => io::Error::other("it fell silent"),
                _ => error,
            })?;
        }
    }
}
