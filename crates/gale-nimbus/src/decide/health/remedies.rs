//! What an operator can do about each kind of problem.

use gale_proto::v1::{Problem, ProblemKind};

/// Leaves a remedy that is already there.
pub fn add(problem: &mut Problem, name: &str) {
    use ProblemKind::*;
    let remedy = match problem.kind() {
        _ if !problem.remedy.is_empty() => return,
        Unspecified | WorkerFailed | CannotStart => {
            format!("See `gale logs {name}`, and mend the cause. Gale keeps trying.")
        }
        NoRoom => "See `gale hosts`.".into(),
        PackageLost => "Submit it again.".into(),
        WorkerSilent => format!("Check the network between it and nimbus, and see `gale logs {name}`."),
        WorkerUnreachable => "Check the network and the firewall between the hosts.".into(),
        WorkerUnsupervised => "Start the supervisor. Until then nothing restarts the worker.".into(),
        SupervisorDown => "Start it again. Otherwise it is forgotten after a day.".into(),
        Outage => "Bring the service back. Tuples are held until then, and none is lost.".into(),
        Stuck => {
            format!("Find what the call waits for, or restart the worker with `gale restart-worker {name}`.")
        }
        StateStore => "Bring back gale.state.store. Until then a restart cannot resume.".into(),
        CheckpointStuck => "Look for a bolt that is stuck or holds tuples, or for a slow state store.".into(),
        RollingBack => "Mend the cause. If it is an input, turn on dead letters for that bolt.".into(),
        RolledBack => {
            "The input since the checkpoint is processed again. Mend the cause if it recurs.".into()
        }
        DeadLetters => format!(
            "See `gale dead-letters print {name}`, mend the cause, and run `gale dead-letters clear {name}`."
        ),
        RecordUnreadable => "Upgrade Gale, or restore the record. `gale kill` removes a topology's.".into(),
        Failing | Errors => format!("See `gale get-errors {name}`."),
        Unacked => {
            "Have it ack or fail each tuple that it holds, or raise topology.message.timeout.secs.".into()
        }
        TimingOut => "Look for a slow bolt, or raise topology.message.timeout.secs.".into(),
        TuplesLost => {
            format!("The spout was told, so that it can replay them. `gale events {name}` has the cause.")
        }
        InputStalled => "Check what feeds it. If such pauses are usual, raise gale.input.stall.secs.".into(),
        Late => "A longer `lag` would wait for them.".into(),
        FewerWorkers => "Give its components more executors, or lower topology.workers.".into(),
        Undone => format!("Mend the cause and try again, or dismiss this with `gale clear-losses {name}`."),
        Loss => format!("Once you have checked the results, run `gale clear-losses {name}`."),
    };
    problem.remedy = remedy;
}
