use gale::drpc::LocalDrpc;
use gale::prelude::*;
use gale::trident::*;

use crate::support::*;

fn split(field: &'static str) -> impl Fn(&Tuple, &mut Emitter) -> Result<()> + Clone {
    move |input, out| {
        let text: &str = input.get(field)?;
        anyhow::ensure!(text != "fail", "it was asked to");
        text.split_whitespace().for_each(|word| out.emit((word,)));
        Ok(())
    }
}

#[test]
fn a_trident_function_queries_state_and_each_request_gets_its_own_answer() {
    in_each_layout(|workers| {
        let (trident, drpc) = (Trident::new("test"), LocalDrpc::new());
        let lines = trident.stream("lines", || {
            FixedBatchSpout::new(["line"], 1, [("the cat",), ("the dog jumped the cat",)])
        });
        let counts = lines
            .each(["word"], split("line"))
            .group_by(["word"])
            .persistent_aggregate(Map::opaque(Memory::new()), Count, "count")
            .parallelism(3);
        let found = |function| {
            let requests = trident.drpc_stream(drpc.function(function)).parallelism(2);
            requests.each(["word"], split("args")).map_get(&counts, ["word"], "count")
        };
        found("words").aggregate(Sum::<u64>::of("count").named("sum")).parallelism(2).reply();
        found("each").project(["word", "count"]).reply();
        let _cluster = start(&trident.build().unwrap(), workers);
        wait_until(|| drpc.execute("words", "cat the dog jumped").is_ok_and(|answer| answer == "[[7]]"));
        let answers = |function| ["", "bird"].map(|args| drpc.execute(function, args).unwrap());
        assert_eq!(answers("words"), ["[[0]]"; 2]);
        assert_eq!(answers("each"), ["[]", r#"[["bird",null]]"#]);
        assert!(drpc.execute("words", "fail").is_err());
        std::thread::scope(|scope| {
            for (drpc, caller) in (1..9).map(|caller| (&drpc, caller)) {
                let (args, expected) = ("cat ".repeat(caller), format!("[[{}]]", 2 * caller));
                let ask = move |_| assert_eq!(drpc.execute("words", &args).unwrap(), expected);
                scope.spawn(move || (0..50).for_each(ask));
            }
        });
    });
}

struct Words;

impl BatchBolt for Words {
    type Batch = ();

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["word"]);
    }

    fn execute(&mut self, (): &mut (), input: &Tuple, out: &mut BatchCollector) -> Result<()> {
        input.get::<&str>("args")?.split(' ').for_each(|word| out.emit((word,)));
        Ok(())
    }
}

struct HowMany;

impl BatchBolt for HowMany {
    type Batch = u64;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["count"]);
    }

    fn execute(&mut self, count: &mut u64, _: &Tuple, _: &mut BatchCollector) -> Result<()> {
        *count += 1;
        Ok(())
    }

    fn finish(&mut self, count: u64, out: &mut BatchCollector) -> Result<()> {
        out.emit((count,));
        Ok(())
    }
}

#[test]
fn a_linear_function_has_exactly_one_answer() {
    for (counters, expected) in [(1, Some("3")), (2, None)] {
        let drpc = LocalDrpc::new();
        let mut chain = LinearDrpc::new("test", drpc.function("count"));
        chain.bolt("words", Partitioning::shuffle(), || Words).parallelism(3);
        chain.bolt("count", Partitioning::by(["word"]), || HowMany).parallelism(counters);
        let cluster = start(&chain.build().unwrap(), 2);
        assert_eq!(drpc.execute("count", "a b c").ok().as_deref(), expected);
        let complaints = errors(&cluster.report(), "count-reply").concat();
        assert_eq!(complaints.contains("`count` emitted more than one answer"), expected.is_none());
    }
}
