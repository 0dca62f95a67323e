//! How long each fault holds tuples up, on default settings.

use crate::inputs::Input;
use crate::measure::Metric::{Delay, Response};
use crate::recovery::Fault::{self, *};
use crate::row::Row;
use crate::trial::{Engine, Load, Trial};

/// A delay in seconds that counts as no pause.
const NO_PAUSE: f64 = 0.1;

pub fn rows() -> Vec<Row> {
    let row = |id, title, metric, fault| Row::new(format!("recovery/{id}"), title, metric, suffering(fault));
    let beside_storm =
        |id, title, fault| row(id, title, Delay, fault).against(suffering(fault).on(Engine::Storm));
    vec![
        row("killed", "worker killed", Delay, WorkerKilled).at_most(1.0),
        beside_storm("killed/storm", "worker killed: Storm", WorkerKilled),
        row("frozen", "worker frozen", Delay, WorkerFrozen).at_most(15.0),
        beside_storm("frozen/storm", "worker frozen: Storm", WorkerFrozen),
        row("stuck", "call stuck, until `gale list` names it", Response, CallStuck).at_most(15.0),
        row("host", "host lost", Delay, HostLost).at_most(10.0),
        row("nimbus", "leader killed, until `gale list` works", Response, LeaderKilled).at_most(10.0),
        row("nimbus/pause", "leader killed", Delay, LeaderKilled).at_most(NO_PAUSE),
        row("supervisor", "supervisor killed, and back", Delay, SupervisorKilled).at_most(NO_PAUSE),
        row("etcd/member", "one etcd member lost", Delay, EtcdMemberLost).at_most(NO_PAUSE),
        row("etcd/all", "all of etcd down, and back", Delay, EtcdDown).at_most(NO_PAUSE),
        row("rebalance", "rebalance to three workers", Delay, Rebalance).at_most(2.0),
    ]
}

/// The stream is the same for every fault, and reads no input.
fn suffering(fault: Fault) -> Trial {
    Trial::gale(Input::Dictionary).on_two_workers().under(Load::Fault(fault))
}
