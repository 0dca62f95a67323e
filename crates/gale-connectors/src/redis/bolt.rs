//! A batch as one pipeline, and each reply as its record's outcome.

use std::cell::{Cell, RefCell};

use anyhow::Result;
use foldhash::HashSet;
use gale_engine::state::scope_part;
use gale_engine::{Context, Streams};
use gale_kit::{Batch, BatchOptions, Batched, Connector, Fault, FaultKind};
use gale_model::value::Value;
use redis::{FromRedisValue, RedisResult, Value as Reply, cmd};

use super::commands::{Action, Commands, Form};
use super::once::Markers;
use super::requests::{Merge, Requests};
use super::{DataType, RedisConnection, RedisServer};

/// Redis keeps a pipeline's replies in memory.
const MAX_PIPELINE: usize = 10_000;
/// The fields to keep follow the key.
const FIRST_KEPT: usize = 1;

/// Any of the Redis bolts.
pub type RedisBolt = Batched<RedisConnector>;

/// What is inside a [`RedisBolt`].
pub struct RedisConnector {
    server: RedisServer,
    commands: Commands,
    batch: BatchOptions,
    /// Records of the current batch that are written but for their expiry. A retry must not write them again.
    unexpired: RefCell<Vec<usize>>,
    /// For writes that must not be repeated.
    markers: Option<Markers>,
    pipelines_sent: Cell<u64>,
    /// The records of such a pipeline whose replies have not all come. It is sent again as it was.
    unanswered: RefCell<Option<(Vec<usize>, Merge)>>,
}

impl Connector for RedisConnector {
    type Session = RedisConnection;

    fn batch_options(&self) -> &BatchOptions {
        &self.batch
    }

    fn declare(&self, streams: &mut Streams) {
        streams.reads(self.commands.input_fields());
        if let Some(fields) = self.commands.output_fields() {
            streams.declare(fields);
        }
    }

    fn prepare(&mut self, context: &Context) -> Result<Vec<String>> {
        let task = format!("{}:{}", scope_part(context.topology_id()), context.task_id());
        let accumulates = !self.commands.is_idempotent() && self.commands.output_fields().is_none();
        self.markers = accumulates.then(|| Markers::new(&task, !self.server.cluster.is_empty()));
        self.check().map(|()| self.commands.input_fields())
    }

    async fn connect(&self) -> Result<RedisConnection, Fault> {
        RedisConnection::connect(&self.server).await
    }

    async fn exchange(&self, connection: &mut RedisConnection, batch: &mut Batch) -> Result<(), Fault> {
        let form = self.commands.form().map_err(Fault::setup)?;
        self.expire(connection, batch).await?;
        let unanswered = self.unanswered.borrow().clone();
        if let Some((records, merge)) = unanswered {
            self.pipeline(connection, batch, form, &records, merge).await?;
        }
        // What Redis refuses in a shared command is left pending, and then sent singly.
        for merge in [self.commands.merge(form, !self.server.cluster.is_empty()), Merge::Never] {
            for records in Vec::from_iter(batch.pending()).chunks(MAX_PIPELINE) {
                if !self.pipeline(connection, batch, form, records, merge).await? {
                    break;
                }
            }
        }
        Ok(())
    }
}

impl RedisConnector {
    pub(super) fn new(server: RedisServer, commands: Commands, batch: BatchOptions) -> Self {
        let (unexpired, markers, pipelines_sent, unanswered) = Default::default();
        Self { server, commands, batch, unexpired, markers, pipelines_sent, unanswered }
    }

    pub(super) fn check(&self) -> Result<()> {
        self.server.check()?;
        self.commands.check()?;
        self.batch.check()
    }

    /// Says whether every record now has its outcome.
    async fn pipeline(
        &self,
        connection: &mut RedisConnection,
        batch: &mut Batch,
        form: Form,
        records: &[usize],
        merge: Merge,
    ) -> Result<bool, Fault> {
        let rows = records.iter().map(|&index| (index, batch.record(index)));
        let Requests { commands, sent, rejected } = Requests::new(&self.commands, form, merge, rows);
        rejected.into_iter().for_each(|(index, error)| batch.reject(index, error));
        let mut replies = match self.markers.as_ref().filter(|_| connection.is_direct()) {
            Some(markers) => {
                let is_new = self.unanswered.replace(Some((records.to_vec(), merge))).is_none();
                self.pipelines_sent.update(|count| count + u64::from(is_new));
                markers.run(connection, self.pipelines_sent.get(), &commands).await?
            }
            None if self.unanswered.borrow().is_some() => {
                return Err(Fault::outage(anyhow::anyhow!(
                    "Redis does not say whether it has the last batch"
                )));
            }
            None => connection.run(commands, 1).await,
        };
        self.unanswered.take();
        let (mut answered, mut result) = (Vec::with_capacity(sent.len()), Ok(true));
        for (index, command_at) in sent {
            match replies[command_at].as_mut().map_err(|error| connection.fault(error)) {
                Ok(reply) => answered.push((index, std::mem::take(reply))),
                Err(Fault { kind: FaultKind::Record, error }) if merge == Merge::Never => {
                    batch.reject(index, error)
                }
                Err(fault) => {
                    result = result.and(if fault.kind == FaultKind::Record { Ok(false) } else { Err(fault) });
                    // Repeating the later commands too keeps an older value from overwriting a newer one.
                    if self.commands.is_idempotent() {
                        break;
                    }
                }
            }
        }
        if self.commands.separate_expiry().is_some() {
            self.unexpired.replace(answered.drain(..).map(|(index, _)| index).collect());
            self.expire(connection, batch).await?;
        }
        for (index, reply) in answered {
            match self.emit(batch, index, reply) {
                Ok(()) => batch.done(index),
                Err(error) => batch.reject(index, error.into()),
            }
        }
        result
    }

    /// Sets the expiries. It runs after the writes' replies, so that a key which refused a write is not made to expire.
    async fn expire(&self, connection: &mut RedisConnection, batch: &mut Batch) -> Result<(), Fault> {
        let Some(secs) = self.commands.separate_expiry() else { return Ok(()) };
        let target = |&index: &usize| self.commands.target(batch.record(index)).ok();
        let keys = HashSet::from_iter(self.unexpired.borrow().iter().filter_map(target));
        let commands = keys.into_iter().map(|key| cmd("EXPIRE").arg(key).arg(secs).take()).collect();
        if let Some(error) = connection.run(commands, 1).await.into_iter().find_map(Result::err) {
            return Err(Fault::outage(connection.fault(&error).error));
        }
        self.unexpired.take().into_iter().for_each(|index| batch.done(index));
        Ok(())
    }

    fn emit(&self, batch: &mut Batch, index: usize, reply: Reply) -> RedisResult<()> {
        match (&self.commands.action, self.commands.data_type, reply) {
            (Action::Store { .. } | Action::Increment { .. }, ..) => {}
            (Action::Filter { .. }, _, Reply::Nil | Reply::Int(0)) => {}
            (Action::Filter { .. }, ..) => batch.emit(index, FIRST_KEPT, ()),
            (_, DataType::SortedSet, score) => {
                batch.emit(index, FIRST_KEPT, (Option::<f64>::from_redis_value(score)?,));
            }
            (_, DataType::Geo, positions) => {
                batch.emit(index, FIRST_KEPT, Vec::<Option<Vec<f64>>>::from_redis_value(positions)?);
            }
            (_, _, Reply::BulkString(bytes)) => {
                let value = str::from_utf8(&bytes).map_or(Value::Bytes(&bytes), Value::Text);
                batch.emit(index, FIRST_KEPT, (value,));
            }
            (_, _, count) => batch.emit(index, FIRST_KEPT, (Option::<i64>::from_redis_value(count)?,)),
        }
        Ok(())
    }
}
