//! One TCP connection between each pair of workers.
//!
//! The sockets block, on threads of their own: a frame then costs one system call and no task switch.

mod connection;
mod hello;
mod link;
mod trust;

use std::fmt;
use std::io::{self, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use gale_engine::{Engine, Placement};
use gale_rpc::credentials::Role;

use self::connection::Connection;
use self::hello::{Hello, PeerVerdict, WorkerIdentity};
use self::link::Link;
use self::trust::Trust;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(2);
/// Connections that have yet to say hello, beyond one per peer. More are closed at once.
const SPARE_HANDSHAKES: usize = 64;

/// Where a worker is.
#[derive(Clone, Debug)]
pub struct PeerAddress {
    /// Its host.
    pub host: String,
    /// Its port.
    pub port: u16,
    /// Rises each time that the worker is moved, which tells it from the one that it replaced.
    pub epoch: u64,
}

impl PeerAddress {
    pub(crate) fn of(worker: &gale_model::assignment::WorkerSpec) -> Self {
        Self { host: worker.host.clone(), port: worker.port, epoch: worker.epoch }
    }
}

impl fmt::Display for PeerAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// Where a worker listens, and where all workers of its generation are.
pub struct Network {
    /// This worker's port.
    pub listener: TcpListener,
    /// That of the assignment.
    pub generation: u64,
    /// By worker.
    pub addresses: Vec<PeerAddress>,
    /// Without it, connections are plain, and only to and from this user's processes.
    pub credentials_file: Option<PathBuf>,
}

/// A peer to which there is no connection.
pub struct Unreachable {
    pub worker: usize,
    pub address: PeerAddress,
    pub cause: String,
}

pub enum Event {
    Connected(usize),
    Disconnected(usize, io::Error),
    /// A peer knows of a worker that has taken this one's place.
    Replaced,
}

/// Dropping it closes every connection.
pub struct Transport {
    mesh: Arc<Mesh>,
    address: SocketAddr,
    acceptor: Option<JoinHandle<()>>,
}

struct Mesh {
    topology_id: String,
    generation: u64,
    worker: usize,
    epoch: u64,
    trust: Trust,
    /// By worker; this worker has none.
    links: Vec<Option<Link>>,
    on_event: Box<dyn Fn(Event) + Send + Sync>,
    handshakes: AtomicUsize,
    stopped: AtomicBool,
}

impl Transport {
    pub fn start(
        engine: &Engine,
        placement: &Placement,
        Network { listener, generation, addresses, credentials_file }: Network,
        on_event: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Self> {
        let link = |(worker, address): (usize, &PeerAddress)| {
            (worker != placement.worker).then(|| Link::new(worker, engine.peer(worker), address.clone()))
        };
        let mesh = Arc::new(Mesh {
            topology_id: placement.topology_id.clone(),
            generation,
            worker: placement.worker,
            epoch: addresses[placement.worker].epoch,
            trust: Trust { credentials_file, role: Role::worker(&placement.topology_id) },
            links: addresses.iter().enumerate().map(link).collect(),
            on_event: Box::new(on_event),
            handshakes: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
        });
        let mut transport = Self { mesh: Arc::clone(&mesh), address: listener.local_addr()?, acceptor: None };
        for worker in (0..addresses.len()).filter(|&worker| worker != placement.worker) {
            let mesh = Arc::clone(&mesh);
            let run = move || mesh.links[worker].iter().for_each(|link| link.run(&mesh));
            thread::Builder::new().name(format!("to-{worker}")).spawn(run)?;
        }
        transport.acceptor =
            Some(thread::Builder::new().name("acceptor".into()).spawn(move || mesh.accept(&listener))?);
        Ok(transport)
    }

    pub fn unreachable_for(&self, long: Duration) -> Vec<Unreachable> {
        self.mesh.links.iter().flatten().filter_map(|link| link.unreachable_for(long)).collect()
    }

    pub fn follow(&self, addresses: &[PeerAddress]) {
        for (link, address) in self.mesh.links.iter().zip(addresses) {
            link.iter().for_each(|link| link.move_to(address));
        }
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        self.mesh.stopped.store(true, SeqCst);
        self.mesh.links.iter().flatten().for_each(Link::stop);
        // Only a connection wakes a thread that is waiting for one.
        if TcpStream::connect_timeout(&self.address, HANDSHAKE_TIMEOUT).is_ok() {
            _ = self.acceptor.take().map(JoinHandle::join);
        }
    }
}

impl Mesh {
    fn accept(self: &Arc<Self>, listener: &TcpListener) {
        loop {
            let accepted = listener.accept();
            if self.stopped.load(SeqCst) {
                return;
            }
            if let Err(error) = accepted.and_then(|(stream, from)| self.spawn_handshake(stream, from)) {
                tracing::warn!("cannot accept a connection: {error}");
                // The usual cause, a lack of descriptors, takes time to pass.
                thread::sleep(Duration::from_millis(50));
            }
        }
    }

    /// On its own thread, so that a caller that says nothing holds up no peer.
    fn spawn_handshake(self: &Arc<Self>, stream: TcpStream, from: SocketAddr) -> io::Result<()> {
        if self.handshakes.load(SeqCst) >= self.links.len() + SPARE_HANDSHAKES {
            return Ok(());
        }
        self.handshakes.fetch_add(1, SeqCst);
        let mesh = Arc::clone(self);
        let spawned = thread::Builder::new().name("handshake".into()).spawn(move || {
            match mesh.answer(stream) {
                Err(error) if has_gone(&error) => tracing::debug!("no hello from {from}: {error}"),
                Err(error) => tracing::warn!("refused a connection from {from}: {error:#}"),
                Ok(()) => {}
            }
            mesh.handshakes.fetch_sub(1, SeqCst);
        });
        spawned.map(drop).inspect_err(|_| _ = self.handshakes.fetch_sub(1, SeqCst))
    }

    fn answer(&self, socket: TcpStream) -> Result<()> {
        let mut connection = self.trust.admit(socket)?;
        let theirs = Hello::read(&mut connection.reader)?;
        let ours = self.hello_to(theirs.from.worker);
        ours.write(&mut connection.writer)?;
        if let Err(refusal) = self.require_peer(&ours, &theirs) {
            // The caller hangs up first, since it believes a hello only while it can verify who sent it.
            _ = connection.reader.read(&mut [0]);
            return Err(refusal);
        }
        let link = self.link(theirs.from.worker).context("it names a worker that this topology lacks")?;
        link.offer(connection, theirs.from.epoch);
        Ok(())
    }

    fn greet(&self, socket: TcpStream, worker: usize) -> Result<Connection> {
        let mut connection = self.trust.open(socket)?;
        let ours = self.hello_to(worker);
        ours.write(&mut connection.writer)?;
        let theirs = Hello::read(&mut connection.reader).context("it did not answer")?;
        self.trust.verify(&connection)?;
        self.require_peer(&ours, &theirs).map(|()| connection)
    }

    fn link(&self, worker: usize) -> Option<&Link> {
        self.links.get(worker)?.as_ref()
    }

    fn hello_to(&self, worker: usize) -> Hello {
        Hello {
            topology_id: self.topology_id.clone(),
            generation: self.generation,
            from: WorkerIdentity { worker: self.worker, epoch: self.epoch },
            to: WorkerIdentity { worker, epoch: self.link(worker).map_or(0, Link::epoch) },
        }
    }

    fn require_peer(&self, ours: &Hello, theirs: &Hello) -> Result<()> {
        match ours.judge(theirs) {
            PeerVerdict::Peer => Ok(()),
            PeerVerdict::Stranger(reason) => bail!(reason),
            PeerVerdict::Replaced => {
                (self.on_event)(Event::Replaced);
                bail!("this worker has been replaced")
            }
        }
    }
}

/// Whether a caller was a port probe or a dialler that gave up, rather than one that was refused.
fn has_gone(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() != io::ErrorKind::InvalidData)
}
