//! The taps that operators have open, each of which passes workers' tuples to one caller.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gale_proto::v1::{TapOrder, TapRequest, TappedTuple, TappedTuples};
use tokio::sync::{mpsc, watch};
use tonic::Status;

use crate::Shared;
use crate::decide::{commands, inspection};

const MAX_PER_TOPOLOGY: usize = 16;
/// A caller that falls this far behind misses tuples.
const QUEUED_MESSAGES: usize = 16;

type Message = Result<TappedTuples, Status>;

/// By id.
#[derive(Default)]
pub struct Taps(watch::Sender<BTreeMap<u64, Tap>>);

pub struct Tap {
    topology_id: String,
    order: TapOrder,
    caller: mpsc::Sender<Message>,
    per_second: usize,
    second: (Instant, usize),
}

impl Tap {
    fn pass_on(&mut self, caught: impl Iterator<Item = TappedTuple>) {
        let (since, sent) = &mut self.second;
        if since.elapsed() >= Duration::from_secs(1) {
            (*since, *sent) = (Instant::now(), 0);
        }
        let tuples = Vec::from_iter(caught.take(self.per_second - *sent));
        *sent += tuples.len();
        if !tuples.is_empty() {
            _ = self.caller.try_send(Ok(TappedTuples { tuples }));
        }
    }
}

impl Taps {
    /// Changes whenever a tap opens or closes.
    pub fn subscribe(&self) -> watch::Receiver<BTreeMap<u64, Tap>> {
        self.0.subscribe()
    }

    pub fn orders(&self, topology_id: &str) -> Vec<TapOrder> {
        let taps = self.0.borrow();
        taps.values().filter(|tap| tap.topology_id == topology_id).map(|tap| tap.order.clone()).collect()
    }

    pub fn deliver(&self, topology_id: &str, mut caught: Vec<TappedTuple>) {
        self.0.send_if_modified(|taps| {
            for (&id, tap) in taps.iter_mut().filter(|(_, tap)| tap.topology_id == topology_id) {
                tap.pass_on(caught.extract_if(.., |tuple| tuple.tap == id));
            }
            false
        });
    }
}

/// Opens a tap, which lasts until its caller leaves, its topology ends or this nimbus stops leading.
pub fn open(shared: Arc<Shared>, request: &TapRequest) -> Result<mpsc::Receiver<Message>, Status> {
    let (term, state, id) = (shared.term()?, shared.mirror.state(), fastrand::u64(..));
    let record = commands::find(&state, &request.name)?;
    let (order, per_second) = inspection::tap_order(record, request, id)?;
    if shared.taps.orders(&record.id).len() >= MAX_PER_TOPOLOGY {
        let name = &request.name;
        return Err(Status::resource_exhausted(format!("`{name}` has {MAX_PER_TOPOLOGY} taps open already")));
    }
    let ((caller, messages), topology_id) = (mpsc::channel(QUEUED_MESSAGES), record.id.clone());
    _ = caller.try_send(Ok(TappedTuples::default()));
    let (per_second, second) = (per_second as usize, (Instant::now(), 0));
    let tap = Tap { topology_id: topology_id.clone(), order, caller: caller.clone(), per_second, second };
    shared.taps.0.send_modify(|taps| drop(taps.insert(id, tap)));
    tokio::spawn(async move {
        tokio::select! {
            () = caller.closed() => {}
            _ = shared.mirror.wait_for(|state| state.topology_by_id(&topology_id).is_none()) => {}
            deposed = term.ended() => drop(caller.try_send(Err(deposed))),
        }
        shared.taps.0.send_modify(|taps| drop(taps.remove(&id)));
    });
    Ok(messages)
}
