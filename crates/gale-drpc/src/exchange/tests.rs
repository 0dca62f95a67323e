use std::sync::mpsc::{self, Receiver};

use gale_proto::v1::{DrpcAnswer, DrpcHello, DrpcOutcome, DrpcReport, DrpcRequest};

use super::*;

type Outcome = Result<String, DrpcError>;

struct Bench {
    exchange: Exchange,
    now: Instant,
}

impl Bench {
    fn new() -> Self {
        Self { exchange: Exchange::new(Limits { queue: 4, ..Limits::default() }), now: Instant::now() }
    }

    /// An active spout with room for two small requests, or with no function a return bolt.
    fn attach(
        &mut self,
        topology: &str,
        function: &str,
    ) -> Result<(Session, Receiver<DrpcRequest>), Refusal> {
        let hello = DrpcHello { topology_id: topology.into(), function: function.into(), window: 2048 };
        let (push, pushed) = mpsc::channel();
        let session =
            self.exchange.attach(&hello, Box::new(move |request| _ = push.send(request)), self.now)?;
        self.hear(session, DrpcReport { turn: Some(1), ..DrpcReport::default() });
        Ok((session, pushed))
    }

    fn hear(&mut self, session: Session, report: DrpcReport) {
        self.exchange.hear(session, report, self.now);
    }

    fn call(&mut self, args: &str) -> Result<(u64, Receiver<Outcome>), DrpcError> {
        let (reply, outcome) = mpsc::channel();
        let reply = Box::new(move |outcome| reply.send(outcome).unwrap());
        Ok((self.exchange.call("f", args.to_owned(), reply, self.now)?, outcome))
    }

    fn answer(&mut self, session: Session, id: u64, result: &str) {
        let answers = vec![DrpcAnswer { id, outcome: DrpcOutcome::Result.into(), result: result.into() }];
        self.hear(session, DrpcReport { answers, ..DrpcReport::default() });
    }

    fn pass(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
        self.exchange.sweep(self.now);
    }
}

fn leaving(taken: u32) -> DrpcReport {
    DrpcReport { taken, leaving: true, ..DrpcReport::default() }
}

#[test]
fn another_topology_can_neither_take_a_function_nor_answer_for_it() {
    let mut bench = Bench::new();
    let (spout, _) = bench.attach("a", "f").unwrap();
    let (id, outcome) = bench.call("x").unwrap();
    let (stranger, _) = bench.attach("b", "").unwrap();
    bench.answer(stranger, id, "wrong");
    bench.exchange.detach(stranger, bench.now);
    bench.answer(spout, id, "right");
    assert_eq!(outcome.try_recv().unwrap().unwrap(), "right");

    bench.exchange.detach(spout, bench.now);
    assert_eq!(bench.attach("b", "f").unwrap_err(), Refusal::Taken("a".into()));
    bench.exchange.learn("a", TopologyPhase::Starting, bench.now);
    bench.pass(1000);
    bench.exchange.learn("a", TopologyPhase::Running, bench.now);
    assert!(bench.attach("b", "f").is_err());
    bench.exchange.learn("a", TopologyPhase::Gone, bench.now);
    assert!(bench.attach("b", "f").is_ok());
}

#[test]
fn an_owner_outlasts_a_restart_but_not_the_loss_of_its_spout() {
    let mut bench = Bench::new();
    bench.exchange.restore("f", "a", bench.now);
    for _ in 0..60 {
        assert!(bench.attach("b", "f").is_err());
        bench.exchange.learn("a", TopologyPhase::Running, bench.now);
        bench.pass(1);
    }
    assert!(bench.attach("b", "f").is_ok());
    assert_eq!(Vec::from_iter(bench.exchange.owners()), [("f", "b")]);
}

#[test]
fn a_spout_that_leaves_gives_back_what_it_has_not_taken_and_results_may_follow() {
    let mut bench = Bench::new();
    let ((spout, _), (returner, _)) = (bench.attach("a", "f").unwrap(), bench.attach("a", "").unwrap());
    let ((taken, outcome), (untaken, _waiting)) = (bench.call("x").unwrap(), bench.call("y").unwrap());
    bench.hear(spout, leaving(1));
    bench.answer(returner, taken, "late");
    assert_eq!(outcome.try_recv().unwrap().unwrap(), "late");
    let (_, pushed) = bench.attach("a", "f").unwrap();
    assert_eq!(Vec::from_iter(pushed.try_iter().map(|request| request.id)), [untaken]);
}

#[test]
fn waiting_is_bounded_in_number_and_time() {
    let mut bench = Bench::new();
    let (spout, pushed) = bench.attach("a", "f").unwrap();
    let calls = [(); 6].map(|()| bench.call("x").unwrap().1);
    assert_eq!((pushed.try_iter().count(), bench.call("x").unwrap_err()), (2, DrpcError::Overloaded));
    bench.exchange.detach(spout, bench.now);
    bench.pass(9);
    assert_eq!(calls[1].try_recv().unwrap(), Err(DrpcError::Lost));
    assert!(calls[2].try_recv().is_err());
    bench.pass(1);
    assert_eq!(calls[2].try_recv().unwrap(), Err(DrpcError::NoWorker));
    assert_eq!(bench.call("x").unwrap_err(), DrpcError::NoWorker);
}

#[test]
fn a_spout_that_never_answers_holds_bounded_memory() {
    let mut bench = Bench::new();
    let (spout, pushed) = bench.attach("a", "f").unwrap();
    let (args, mut calls) = ("x".repeat(1 << 20), Vec::new());
    while let Ok(call) = bench.call(&args) {
        calls.push(call);
        bench.hear(spout, DrpcReport { taken: pushed.try_iter().count() as u32, ..DrpcReport::default() });
    }
    assert_eq!(calls.len(), 63);
    bench.pass(600);
    assert!(calls.iter().all(|(_, outcome)| outcome.try_recv().unwrap() == Err(DrpcError::TimedOut)));
}

#[test]
fn whatever_happens_each_call_gets_one_reply_and_nothing_is_left() {
    for seed in 0..200 {
        let (mut bench, mut random) = (Bench::new(), fastrand::Rng::with_seed(seed));
        let (mut tasks, mut calls, mut cancelled) = (Vec::new(), Vec::new(), BTreeSet::new());
        for step in 0..300 {
            let topology = ["a", "b"][random.usize(..2)];
            let task = random.choice(&tasks).map(|&(session, _): &(Session, _)| session);
            let call = random.choice(&calls).map(|&(id, _): &(u64, _)| id);
            match (random.u8(..14), task, call) {
                (0 | 1, ..) => tasks.extend(bench.attach(topology, ["f", ""][random.usize(..2)])),
                (2, Some(task), _) => bench.exchange.detach(task, bench.now),
                (3, Some(task), _) => bench.hear(task, leaving(random.u32(..3))),
                (4 | 5, Some(task), _) => {
                    let turn = random.bool().then(|| step * random.u64(..2));
                    bench.hear(task, DrpcReport { taken: random.u32(..4), turn, ..DrpcReport::default() });
                }
                (6 | 7, Some(task), Some(id)) => bench.answer(task, id, &id.to_string()),
                (8, _, Some(id)) => {
                    bench.exchange.cancel(id);
                    cancelled.insert(id);
                }
                (9, ..) => bench.pass(random.u64(..8)),
                (10, ..) => {
                    let phase = [TopologyPhase::Running, TopologyPhase::Deactivated, TopologyPhase::Gone]
                        [random.usize(..3)];
                    bench.exchange.learn(topology, phase, bench.now);
                }
                _ => calls.extend(bench.call("x")),
            }
        }
        bench.pass(600);
        for (id, outcome) in calls.iter().filter(|(id, _)| !cancelled.contains(id)) {
            let result = outcome.try_recv().unwrap().ok();
            assert!(result.is_none_or(|result| result == id.to_string()), "seed {seed}");
        }
        let Exchange { requests, weight, functions, tasks, .. } = &bench.exchange;
        assert!(requests.is_empty() && *weight == 0, "seed {seed}");
        assert!(tasks.values().all(|task| task.open == 0), "seed {seed}");
        assert!(functions.values().all(|function| function.weight == 0 && function.waiting.is_empty()));
    }
}
