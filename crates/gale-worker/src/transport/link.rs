//! The connection to one other worker, kept up by a thread that writes and another that reads.

use std::io::{self, BufReader};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use gale_engine::Backoff;
use gale_engine::wire::{Outgoing, Peer};
use parking_lot::{Condvar, Mutex};

use super::connection::{Connection, Reader};
use super::{Event, HANDSHAKE_TIMEOUT, Mesh, PeerAddress, Unreachable};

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
    offered: Option<Connection>,
    current: Option<Arc<TcpStream>>,
    /// When the last connection broke or the peer last moved, and the latest reason why there is none.
    down_since: Instant,
    cause: String,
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
        let state = State {
            address,
            offered: None,
            current: None,
            down_since: Instant::now(),
            cause: "it has not connected".to_owned(),
            stopped: false,
        };
        Self { worker, peer, state: Mutex::new(state), change: Condvar::new() }
    }

    pub fn epoch(&self) -> u64 {
        self.state.lock().address.epoch
    }

    pub fn unreachable_for(&self, long: Duration) -> Option<Unreachable> {
        let state = self.state.lock();
        (state.current.is_none() && state.down_since.elapsed() >= long).then(|| Unreachable {
            worker: self.worker,
            address: state.address.clone(),
            cause: state.cause.clone(),
        })
    }

    /// Takes a connection that the peer dialled. It would not have if the last one still worked.
    pub fn offer(&self, connection: Connection, epoch: u64) {
        self.change_state(|state| {
            state.address.epoch = epoch.max(state.address.epoch);
            state.offered = Some(connection);
            state.cut();
        });
    }

    /// Follows the peer to another slot, without waiting for its old connection to fall silent.
    pub fn move_to(&self, address: &PeerAddress) {
        self.change_state(|state| {
            if address.epoch > state.address.epoch {
                state.down_since = Instant::now();
                state.cut();
            }
            // A peer that dialled from its new slot has told its epoch, but not its address.
            if address.epoch >= state.address.epoch {
                state.address = address.clone();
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
        while let Some(connection) = self.next_connection(mesh) {
            self.peer.connected();
            (mesh.on_event)(Event::Connected(self.worker));
            let cause = self.carry(connection, &mut outgoing);
            self.change_state(|state| {
                (state.current, state.down_since, state.cause) = (None, Instant::now(), cause.to_string());
            });
            self.peer.lost();
            if !self.state.lock().stopped {
                (mesh.on_event)(Event::Disconnected(self.worker, cause));
            }
        }
    }

    /// The worker with the lower index dials.
    fn next_connection(&self, mesh: &Mesh) -> Option<Connection> {
        let (mut pauses, mut last_problem) = (DIAL_PAUSES, String::new());
        let mut state = self.state.lock();
        while !state.stopped {
            if let Some(connection) = state.offered.take() {
                state.current = Some(Arc::clone(&connection.socket));
                return Some(connection);
            }
            if mesh.worker > self.worker {
                self.change.wait(&mut state);
                continue;
            }
            let address = state.address.clone();
            match parking_lot::MutexGuard::unlocked(&mut state, || self.dial(mesh, &address)) {
                Ok(connection) => state.offered = Some(connection),
                Err(error) => {
                    let (pause, problem) = (pauses.step(), format!("{error:#}"));
                    state.cause.clone_from(&problem);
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

    fn dial(&self, mesh: &Mesh, address: &PeerAddress) -> Result<Connection> {
        let attempts = (address.host.as_str(), address.port).to_socket_addrs()?;
        let mut attempts = attempts.map(|socket| TcpStream::connect_timeout(&socket, HANDSHAKE_TIMEOUT));
        let first = attempts.next().context("its host name has no address")?;
        mesh.greet(first.or_else(|error| attempts.find_map(Result::ok).ok_or(error))?, self.worker)
    }

    /// Moves frames both ways until the connection breaks, and returns why it did.
    fn carry(&self, connection: Connection, outgoing: &mut Outgoing) -> io::Error {
        let Connection { socket, reader, mut writer } = connection;
        let is_read = AtomicBool::new(true);
        let read = || {
            let result = self.read_frames(&socket, reader);
            is_read.store(false, SeqCst);
            _ = socket.shutdown(Shutdown::Both);
            self.peer.interrupt();
            result
        };
        thread::scope(|scope| {
            let reader =
                thread::Builder::new().name(format!("from-{}", self.worker)).spawn_scoped(scope, read)?;
            let mut written = Ok(());
            while written.is_ok() && is_read.load(SeqCst) {
                written = self.peer.send(outgoing, &mut writer, HEARTBEAT_INTERVAL);
            }
            _ = socket.shutdown(Shutdown::Both);
            reader.join().unwrap_or_else(|_| Err(io::Error::other("its reader panicked")))
        })
        .unwrap_err()
    }

    fn read_frames(&self, socket: &TcpStream, reader: Reader) -> io::Result<std::convert::Infallible> {
        socket.set_read_timeout(Some(SILENCE_LIMIT))?;
        let mut reader = BufReader::with_capacity(READ_BUFFER_BYTES, reader);
        loop {
            self.peer.receive(&mut reader).map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => io::Error::other("it was closed"),
                io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => io::Error::other("it fell silent"),
                _ => error,
            })?;
        }
    }
}
