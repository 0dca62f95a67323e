//! An engine joined to its peers.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use gale_engine::{Engine, Placement};
use gale_model::launch::Status;
use parking_lot::Mutex;

use crate::health::{OpenProgress, TOO_LONG};
use crate::transport::{Event, Network, PeerAddress, Transport, Unreachable};

/// One worker: an engine and its connections. Dropping it cuts its connections and then halts its engine.
pub struct Node {
    transport: Option<Transport>,
    core: Arc<Core>,
}

struct Core {
    engine: Arc<Engine>,
    start: Mutex<Start>,
}

/// Tasks are not opened until every peer has been reached, so a first tuple does not age in an outbox.
struct Start {
    wanted: Status,
    unreached: BTreeSet<usize>,
}

impl Node {
    /// A lone worker needs no network.
    pub fn start(engine: Engine, placement: &Placement, network: Option<Network>) -> Result<Self> {
        let unreached = (0..placement.workers.len()).filter(|&worker| worker != placement.worker).collect();
        let start = Mutex::new(Start { wanted: Status::Inactive, unreached });
        let core = Arc::new(Core { engine: Arc::new(engine), start });
        let listener = Arc::clone(&core);
        let connect =
            |network| Transport::start(&core.engine, placement, network, move |event| listener.hear(event));
        Ok(Self { transport: network.map(connect).transpose()?, core })
    }

    /// Its executors.
    pub fn engine(&self) -> &Arc<Engine> {
        &self.core.engine
    }

    pub(crate) fn has_reached_peers(&self) -> bool {
        self.core.start.lock().unreached.is_empty()
    }

    /// An inactive topology opens no task, so none is due. One that waits for its peers has them all to open.
    pub(crate) fn open_progress(&self) -> OpenProgress {
        if self.core.start.lock().wanted == Status::Inactive {
            return OpenProgress::default();
        }
        let health = self.core.engine.health(TOO_LONG);
        OpenProgress { unopened_tasks: health.unopened_tasks, failure: health.open_failure }
    }

    pub(crate) fn unreachable_peers(&self) -> Vec<Unreachable> {
        let transport = self.transport.as_ref().filter(|_| !self.core.has_ended());
        transport.map_or_else(Vec::new, |transport| transport.unreachable_for(TOO_LONG))
    }

    /// Passes the status to the engine, once every peer has been reached.
    pub fn set_status(&self, status: Status) {
        self.core.update(|start| start.wanted = status);
    }

    pub(crate) fn follow(&self, addresses: &[PeerAddress]) {
        self.transport.iter().for_each(|transport| transport.follow(addresses));
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.transport = None;
        self.core.engine.halt();
    }
}

impl Core {
    /// Workers that are done are stopped one by one, so from then on a missing peer is no fault.
    fn has_ended(&self) -> bool {
        self.engine.wait(Some(Instant::now()))
    }

    fn update(&self, change: impl FnOnce(&mut Start)) {
        let mut start = self.start.lock();
        change(&mut start);
        if start.unreached.is_empty() || start.wanted == Status::Draining {
            self.engine.set_status(start.wanted);
        }
    }

    fn hear(&self, event: Event) {
        match event {
            Event::Connected(worker) => {
                tracing::debug!("connected to worker {worker}");
                self.update(|start| _ = start.unreached.remove(&worker));
            }
            Event::Disconnected(..) if self.has_ended() => {}
            Event::Disconnected(worker, cause) => self.engine.record_possible_loss(format!(
                "the connection to worker {worker} broke ({cause}), so tuples may be lost or doubled"
            )),
            Event::Replaced => self.engine.give_up("another worker has taken this one's place".to_owned()),
        }
    }
}
