//! The local DRPC, which has no daemon.

use gale::LocalCluster;
use gale::drpc::{DrpcError, LocalDrpc};
use gale::prelude::*;
use gale_tests::wait_until;

fn halve(input: &Tuple, out: &mut Collector) -> Result<()> {
    let half = input.get::<&str>("args")?.parse::<u32>()? / 2;
    out.emit((half.to_string(), input.get::<&str>("return-info")?));
    Ok(())
}

#[test]
fn a_local_function_answers_fails_and_pauses() {
    let drpc = LocalDrpc::new();
    let (served, returned) = (drpc.function("halve"), drpc.function("halve"));
    let mut topology = TopologyBuilder::new("halve");
    topology.spout("drpc", move || served.spout()).parallelism(2);
    topology.bolt_fn("halve", ["result", "return-info"], halve).parallelism(3).shuffle_grouping("drpc");
    topology.bolt("return", move || returned.returner()).shuffle_grouping("halve");
    let cluster = LocalCluster::start_on(&topology, 2).unwrap();
    std::thread::scope(|scope| {
        for first in [0, 1000, 2000, 3000] {
            let drpc = &drpc;
            let check = |n: u32| assert_eq!(drpc.execute("halve", &n.to_string()), Ok((n / 2).to_string()));
            scope.spawn(move || (first..first + 700).for_each(check));
        }
    });
    assert_eq!(drpc.execute("halve", "two"), Err(DrpcError::Failed));
    assert_eq!(drpc.execute("double", "2"), Err(DrpcError::UnknownFunction("double".into())));
    cluster.deactivate();
    wait_until("a refusal", || drpc.execute("halve", "2") == Err(DrpcError::Deactivated));
    drop(cluster);
    let _again = LocalCluster::start(&topology).unwrap();
    wait_until("an answer", || drpc.execute("halve", "2").as_deref() == Ok("1"));
}
