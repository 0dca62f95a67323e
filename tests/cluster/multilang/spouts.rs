//! pystorm's spouts.

use std::fs;

use gale_tests::{assert_says, wait_until};

use super::*;

#[test]
fn a_reliable_spout_gets_its_ids_back_and_replays() {
    for serializer in ["json", "msgpack"] {
        let (mut topology, sink) = from(pystorm("Count", serializer));
        topology.config("count", 5000);
        if serializer == "msgpack" {
            topology.config("topology.multilang.serializer", serializer);
        }
        sink.refuse_once([0, 77, 4999]);
        run(&topology);
        assert!(sink.sorted_numbers() == Vec::from_iter(0..5000));
    }
}

#[test]
fn errors_logs_and_metrics_between_emits_do_no_harm() {
    /// Keeps the task's context, through which its metrics can be read.
    struct Observed(gale::multilang::ShellSpout, Arc<Mutex<Option<Context>>>);

    impl Spout for Observed {
        type Id = Box<[u8]>;

        fn declare(&self, streams: &mut Streams) {
            self.0.declare(streams);
        }

        fn open(&mut self, context: &Context, out: &mut SpoutCollector<Self::Id>) -> Result<()> {
            *self.1.lock().unwrap() = Some(context.clone());
            self.0.open(context, out)
        }

        fn next_tuple(&mut self, out: &mut SpoutCollector<Self::Id>) -> Result<()> {
            self.0.next_tuple(out)
        }
    }

    let (mut topology, context) = (TopologyBuilder::new("chatty"), Arc::new(Mutex::new(None)));
    let slot = Arc::clone(&context);
    topology
        .config("count", 100)
        .spout("shell", move || Observed(pystorm("Chatty", "json").spout(), slot.clone()));
    let sink = Sink::after("shell", &mut topology);
    let report = LocalCluster::run(&topology, PATIENCE).unwrap();
    assert_eq!(sink.sorted_numbers(), Vec::from_iter(0..100));
    assert!(errors(&report).starts_with("Python KeyError raised"), "{}", errors(&report));
    let context = context.lock().unwrap().take().unwrap();
    assert_eq!((context.counter("seen").get(), context.gauge("depth").get()), (2, 7.0));
}

#[test]
fn the_pending_limit_holds() {
    let (mut topology, sink) = from(pystorm("Gated", "json"));
    topology.config("topology.max.spout.pending", 5);
    let cluster = LocalCluster::start(&topology).unwrap();
    wait_until("many tuples", || sink.values.lock().unwrap().len() > 2000);
    cluster.kill(PATIENCE).unwrap();
    assert!(sink.sorted_numbers().last() <= Some(&5));
}

#[test]
fn a_spout_hears_each_change_of_status_and_a_kill_loses_nothing_untracked() {
    let notes = tempfile::NamedTempFile::new().unwrap();
    let noted = || fs::read_to_string(&notes).unwrap();
    let (mut topology, sink) = from(pystorm("Endless", "json"));
    topology.config("notes", notes.path().to_str());
    let cluster = LocalCluster::start(&topology).unwrap();
    wait_until("tuples", || sink.values.lock().unwrap().len() > 500);
    cluster.deactivate();
    wait_until("the child to be deactivated", || noted().lines().count() == 2);
    let paused_at: usize = noted().split_whitespace().last().unwrap().parse().unwrap();
    cluster.activate();
    wait_until("more tuples", || sink.values.lock().unwrap().len() > paused_at + 500);
    cluster.kill(PATIENCE).unwrap();
    let total = sink.values().len();
    let expected = format!("activate 0\ndeactivate {paused_at}\nactivate {paused_at}\ndeactivate {total}\n");
    assert_eq!(noted(), expected);
}

#[test]
fn a_child_may_exit_once_it_has_finished_but_then_cannot_replay() {
    let (topology, sink) = from(pystorm("Brief", "json"));
    run(&topology);
    assert_eq!(sink.values(), [1]);
    sink.refuse_once([1]);
    assert_says(failure(&topology), &["the child has exited"]);
}
