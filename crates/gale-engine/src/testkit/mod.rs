//! Tests one bolt or spout on the calling thread, with no cluster. Emits and acks take the same code as in
//! a running topology.
//!
//! ```
//! # use gale_engine::{Bolt, Collector, Result, Streams, Tuple};
//! # use gale_engine::testkit::{BoltKit, Outcome};
//! struct Split;
//!
//! impl Bolt for Split {
//!     fn declare(&self, streams: &mut Streams) {
//!         streams.declare(["word"]);
//!     }
//!
//!     fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
//!         input.get::<&str>("line")?.split(' ').for_each(|word| out.emit((word,)));
//!         Ok(())
//!     }
//! }
//!
//! let mut kit = BoltKit::new(Split, ["line"])?;
//! let input = kit.execute(("high wind",))?;
//! assert_eq!(kit.emitted()[1].get::<&str>("word")?, "wind");
//! assert_eq!(kit.outcome(input), Some(Outcome::Acked));
//! # Ok::<(), gale_engine::Error>(())
//! ```

mod bolt;
mod spout;

use std::collections::VecDeque;
use std::sync::Arc;

use gale_model::assignment::TaskId;
use gale_model::config::Config;
use gale_model::graph::{Component, DEFAULT_STREAM, Graph, Grouping, Input, Kind};
use gale_model::manifest::Description;
use gale_model::value::OwnedRow;
use parking_lot::Mutex;
use serde::Deserialize;

pub use self::bolt::BoltKit;
pub use self::spout::{SpoutKit, Stores};
use crate::api::tuple::Schema;
use crate::dead_letters::writer::Unstored;
use crate::dead_letters::{DeadLetter, Letters};
use crate::emit::outlet::Link;
use crate::executor::TaskEnvironment;
use crate::flow::mail::Mail;
use crate::flow::record::{Ack, Root, Verdict};
pub use crate::ledger::Outcome;
use crate::plan::Plan;
use crate::shared::Shared;
use crate::state::OpenStore;
use crate::{Field, OpenFailure, Placement, RecordedError, Result, Streams, Tuple};

/// The ids of the component under test, and of the source of a bolt's inputs.
const TESTED: &str = "tested";
const SOURCE: &str = "source";

/// Names an input of a [`BoltKit`], or a tracked emit of a [`SpoutKit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TreeId(Root);

/// One emit of the component under test.
#[derive(Clone, Debug)]
pub struct Emitted {
    /// The task that a direct emit named.
    pub direct_task: Option<TaskId>,
    /// The inputs that a bolt's emit is anchored to, or the tree that a spout's emit opened.
    pub trees: Vec<TreeId>,
    row: OwnedRow,
    schema: Arc<Schema>,
    source_task: TaskId,
}

impl Emitted {
    /// The tuple, as a subscriber would see it.
    pub fn tuple(&self) -> Tuple<'_> {
        Tuple { row: self.row.as_row(), schema: &self.schema, source_task: self.source_task }
    }

    /// A field, as from [`Tuple::get`].
    pub fn get<'a, T: Deserialize<'a>>(&'a self, field: impl Field) -> Result<T> {
        self.tuple().get(field)
    }
}

/// The edge that keeps a tree open until the test settles it.
const OPEN_EDGE: u64 = 1;

/// An engine with no threads, around one executor whose emits are captured.
struct TestHarness {
    env: Arc<TaskEnvironment>,
    emitted: Arc<Mutex<Vec<Emitted>>>,
    dead_letters: Vec<DeadLetter>,
}

impl TestHarness {
    fn new(kind: Kind, mut streams: Streams, config: Config, open_store: Option<OpenStore>) -> Result<Self> {
        let component = |id: &str, kind, Streams { streams, config, capabilities, .. }, inputs| Component {
            id: id.to_owned(),
            kind,
            parallelism: 1,
            config,
            capabilities,
            streams,
            inputs,
        };
        // The test names the inputs' fields, and sets the watermark.
        let event_time = streams.capabilities.event_time.take();
        let mut source_streams = Streams::default();
        source_streams.declare([""; 0]);
        let input =
            Input { component: SOURCE.into(), stream: DEFAULT_STREAM.into(), grouping: Grouping::Global };
        let components = match kind {
            Kind::Spout => vec![component(TESTED, kind, streams, vec![])],
            Kind::Bolt => vec![
                component(SOURCE, Kind::Spout, source_streams, vec![]),
                component(TESTED, kind, streams, vec![input]),
            ],
        };
        let topology = Description { name: "test".into(), graph: Graph { components }, config };
        let mut plan = Plan::new(&topology, &Placement::local(&topology, 1)?)?;
        let tested = plan.executors.len() - 1;
        plan.components[tested].time.wanted = event_time;
        let shared = Arc::new(Shared::new(plan, Default::default(), OpenFailure::GiveUp, open_store));
        let (mut env, emitted) = (TaskEnvironment::new(shared, tested), Arc::<Mutex<Vec<_>>>::default());
        let captured = Arc::clone(&emitted);
        env.tap = Some(Arc::new(move |tuple: &Tuple, direct_task, links: &[Link]| {
            links.iter().filter(|_| kind == Kind::Spout).for_each(|link| link.add(OPEN_EDGE));
            captured.lock().push(Emitted {
                direct_task,
                trees: links.iter().map(|link| TreeId(link.root)).collect(),
                row: tuple.row.into(),
                schema: Arc::clone(tuple.schema),
                source_task: tuple.source_task,
            });
        }));
        Ok(Self { env: Arc::new(env), emitted, dead_letters: Vec::new() })
    }

    fn take_emitted(&self) -> Vec<Emitted> {
        std::mem::take(&mut self.emitted.lock())
    }

    /// Does the work of the writer of dead letters, with a list for a store.
    fn store_dead_letters(&mut self) {
        let Unstored { letters, waiters } = self.env.shared.dead_letters.take_unstored();
        for letters in self.env.take_letters().iter().chain([&letters]).filter(|letters| !letters.is_empty())
        {
            self.dead_letters.extend(Letters::decode(letters.bytes()).expect("they were just encoded"));
        }
        waiters.into_iter().for_each(|waiter| waiter.settle(Verdict::Progress, &self.env.shared));
    }

    /// The acks that have reached the one spout's inbox.
    fn take_acks(&self) -> Vec<Ack> {
        let mut queue = VecDeque::new();
        self.env.shared.router.inbox(0).collect(&mut queue);
        let acks = queue.into_iter().flat_map(|envelope| match envelope.mail {
            Mail::Acks(chunk) => chunk.bytes().as_chunks().0.iter().map(Ack::from_bytes).collect(),
            Mail::Ack(ack) => vec![ack],
            _ => vec![],
        });
        acks.collect()
    }

    fn errors(&self) -> Vec<RecordedError> {
        let components = self.env.shared.report().components;
        components.into_iter().flat_map(|component| component.errors).collect()
    }
}
