//! Write a Gale topology: spouts that emit tuples, bolts that process them, and the groupings between.
//!
//! A topology is an ordinary program. `cargo run` runs it in one process, and `gale submit` runs the same
//! executable on a cluster.
//!
//! ```
#![doc = include_str!("../../gale-cli/templates/rust/src/main.rs")]
//! ```
//!
//! # Where things are
//!
//! | To | Start at |
//! |---|---|
//! | Wire a topology, and run it | [`TopologyBuilder`], [`run`] |
//! | Bring tuples in | [`source`] for what can be read again from a position; [`Spout`] for anything else |
//! | Process them | [`Bolt`], [`Tuple`], [`Collector`]; [`Held`] to ack one later |
//! | Read settings, and keep metrics | [`Context`] |
//! | Keep state that survives a crash | [`state`] |
//! | Sum up windows, or join streams | [`windows`] |
//! | Read and write files, Redis, SQL or HBase, or call a service | [`connectors`] |
//! | Count exactly once in a database | [`trident`] |
//! | Answer calls | [`drpc`] |
//! | Use components in other languages | [`multilang`] |
//! | Load a topology from YAML | [`flux`] |
//! | Test one component, or a whole topology | [`testkit`], [`LocalCluster`] |
//!
//! The manual, with a tutorial, is in `docs/` of Gale's source.
//!
//! # Features
//!
//! | Feature | Adds | By default |
//! |---|---|---|
//! | `files` | `connectors::files` and `connectors::json` | yes |
//! | `windows`, `trident`, `drpc`, `multilang`, `flux` | The module of that name | yes |
//! | `kafka` | The module `kafka`. Its build needs a C compiler, OpenSSL and zlib. | |
//! | `redis` | `connectors::redis`, and Redis as a store for state | |
//! | `sql` | `connectors::sql`, and PostgreSQL and MySQL as stores for state | |
//! | `hbase` | `connectors::hbase` | |
//! | `s3`, `hdfs` | `s3://` and `hdfs://` URLs, for files and state | |

pub mod connectors;
mod interrupt;
#[doc(hidden)]
pub mod local;
mod local_cluster;
#[cfg(doctest)]
mod manual;
mod run;

pub use gale_engine::{
    BadRecord, Bolt, BoltDeclarer, BoltHandle, Collector, ComponentReport, Context, Counter, Counts,
    CustomGrouping, Emit, Ending, Error, Failure, Field, Gauge, Held, Histogram, Origin, Receipt,
    RecordedError, Report, Restart, Result, Spout, SpoutCollector, SpoutDeclarer, SpoutHandle, StreamId,
    Streams, TopologyBuilder, Tuple, Wiring,
};
pub use gale_model::assignment::TaskId;
pub use gale_model::config::{Config, ConfigError};
pub use gale_model::value::{OwnedRow, Row, RowWriter, Value, ValueError, Values};
pub use local_cluster::LocalCluster;
pub use run::{run, submit_dir};

/// Input of your own that can be read again from a position.
///
/// A [`Source`](source::Source) lists its partitions and reads them. Gale does the rest: replays, dead letters,
/// stored positions, checkpoints and Trident's batches.
pub mod source {
    pub use gale_kit::source::{
        Batch, DEAD_LETTER_STREAM, Emitter, Listing, Partitions, Read, RecordId, Source, SourceOptions,
        SourceSpout, Tuples,
    };
}

/// Distributed RPC: a client calls a function by name and waits, while a topology computes the result.
///
/// A function's [spout](drpc::Function::spout) emits `args` and `return-info` for each call. Bolts pass the return
/// info along, and the [return bolt](drpc::Function::returner) sends the result to the caller.
#[cfg(feature = "drpc")]
pub mod drpc {
    pub use gale_drpc::{
        DrpcError, DrpcSpout, Function, LocalDrpc, MAX_NAME_BYTES, MAX_TEXT_BYTES, RequestId, ReturnResults,
    };
}

/// Topologies in Flux's YAML.
///
/// A [`Registry`](flux::Registry) knows the built-in components, takes yours, and turns a file into a topology.
/// A [`Loader`](flux::Loader) fills in placeholders first.
#[cfg(feature = "flux")]
pub mod flux {
    pub use gale_flux::{Definition, Loaded, Loader, Options, Refusal, Registration, Registry};
}

/// Reading and writing Kafka.
///
/// [`KafkaSpout`](kafka::KafkaSpout) and [`KafkaBolt`](kafka::KafkaBolt) are for ordinary topologies, and
/// [`KafkaBatchSpout`](kafka::KafkaBatchSpout) and [`KafkaSink`](kafka::KafkaSink) for [`trident`].
///
/// ```
/// use gale::kafka::{KafkaSpout, KafkaSpoutOptions};
///
/// let orders = KafkaSpoutOptions::new("localhost:9092", "my-group", ["orders"]);
/// gale::TopologyBuilder::new("shop").spout("orders", move || KafkaSpout::new(orders.clone()));
/// ```
#[cfg(feature = "kafka")]
pub mod kafka {
    pub use gale_kafka::{
        DEAD_LETTER_STREAM, Emitter, FirstOffset, Format, Headers, KafkaBolt, KafkaBoltOptions, KafkaSpout,
        KafkaSpoutOptions, Lag, Move, PartitionLag, PartitionMove, Properties, Record, RecordField,
        Subscription, Target,
    };
    #[cfg(feature = "trident")]
    pub use gale_kafka::{KafkaBatchSpout, KafkaPosition, KafkaSink};
}

/// Spouts and bolts that are child processes, and speak Storm's multilang protocol.
///
/// ```
/// let split = gale::multilang::Shell::new(["python3", "split.py"]).fields(["word"]);
/// gale::TopologyBuilder::new("words").bolt("split", move || split.bolt()).shuffle_grouping("lines");
/// ```
#[cfg(feature = "multilang")]
pub mod multilang {
    pub use gale_multilang::{Shell, ShellBolt, ShellSpout};
}

/// Exactly-once processing in numbered batches.
///
/// Start at [`Trident`](trident::Trident) for operations on streams, at
/// [`TransactionalTopology`](trident::TransactionalTopology) for bolts of your own, or at
/// [`LinearDrpc`](trident::LinearDrpc) for a batch of each call. Batches commit in order, and one that fails runs
/// again under the same number, by which state tells a replay from new input.
#[cfg(feature = "trident")]
pub mod trident {
    #[cfg(feature = "files")]
    pub use gale_connectors::files::{FileLines, FilePosition};
    pub use gale_trident::{
        Aggregation, Aggregator, BatchBolt, BatchCollector, BatchDeclarer, BatchId, BatchSpout, Combiner,
        Count, Emitter, Fenced, FixedBatchSpout, Grouped, Guarantee, Intent, Join, LinearDrpc, Map, MapEntry,
        MapState, MapStore, MapStoreFactory, Max, Memory, Min, Next, Partitioned, PartitionedSpout,
        Partitioning, Reducer, State, StateFactory, StateHandle, Storage, Stream, Sum, Summable,
        TransactionalTopology, Trident, WindowState,
    };
}

/// Windows, rankings and joins, which are kept as [`state`].
///
/// A [`Window`](windows::Window) cuts a stream by time or count, and makes a bolt that sums up each window or sees
/// its tuples. [`TopN`](windows::TopN) ranks the results, and [`Join`](windows::Join) pairs two streams.
///
/// ```
/// use std::time::Duration;
///
/// use gale::windows::{Count, Window};
///
/// let each_minute = || Window::tumbling(Duration::from_secs(60)).per_key(["word"]).aggregate(Count);
/// gale::TopologyBuilder::new("words").bolt("count", each_minute).fields_grouping("split", ["word"]);
/// ```
#[cfg(feature = "windows")]
pub mod windows {
    pub use gale_windows::{
        Aggregate, Aggregated, Bounds, Count, Extent, Firing, Join, JoinBolt, LATE_STREAM, Max, Mean, Min,
        Named, Number, Sum, TopN, Window, WindowBolt, Windowed, WindowedBolt, parse_duration,
    };
}

/// Keyed state, timers, event time and checkpoints.
///
/// A bolt keeps a [`Keyed`](state::Keyed) as a field, names it in [`Bolt::state`], and reads it by [`Tuple::key`].
/// Gale stores it at each checkpoint, and puts it back after a crash or a rebalance.
pub mod state {
    pub use gale_engine::{
        Checkpoint, Clock, Contents, EventTime, Key, Keyed, List, Map, Partition, States, Timer,
    };
    pub use gale_model::time::{DEFAULT_LAG, TimeFormat, TimeReader, TimeUnit, millis};
}

/// Tests one bolt or spout on the calling thread, with no cluster.
pub mod testkit {
    pub use gale_engine::dead_letters::DeadLetter;
    pub use gale_engine::testkit::{BoltKit, Emitted, Outcome, TreeId};

    /// An open and active spout, which a test polls, acks and fails.
    pub type SpoutKit<S> = gale_engine::testkit::SpoutKit<S, AllStores>;

    #[doc(hidden)]
    pub struct AllStores;

    impl gale_engine::testkit::Stores for AllStores {
        const OPEN: gale_engine::state::OpenStore = gale_stores::open;
    }
}

/// What nearly every topology needs.
pub mod prelude {
    pub use crate::{
        Bolt, Collector, Context, Ending, Held, Result, Spout, SpoutCollector, Streams, TopologyBuilder,
        Tuple,
    };
}
