//! A batch as one pipeline, and each reply as its record's outcome.

use anyhow::Result;
use foldhash::HashSet;
use gale_engine::{Context, Streams};
use gale_model::value::{Row, Value};
use redis::{FromRedisValue, RedisResult, Value as Reply, cmd};

use super::commands::{Action, Commands};
use super::{DataType, RedisConnection, RedisServer};
use crate::kit::{Batch, BatchOptions, Batched, Connector, Fault, FaultKind};

/// Redis keeps a pipeline's replies in memory.
const MAX_PIPELINE: usize = 10_000;
/// The fields to keep follow the key.
const FIRST_KEPT: usize = 1;

/// Any of the Redis bolts.
pub type RedisBolt = Batched<RedisConnector>;

/// What is inside a [`RedisBolt`].
pub struct RedisConnector {
    pub(super) server: RedisServer,
    pub(super) commands: Commands,
    pub(super) batch: BatchOptions,
}

impl Connector for RedisConnector {
    type Session = RedisConnection;

    fn batch_options(&self) -> &BatchOptions {
        &self.batch
    }

    fn declare(&self, streams: &mut Streams) {
        if let Some(fields) = self.commands.output_fields() {
            streams.declare(fields);
        }
    }

    fn prepare(&mut self, _: &Context) -> Result<Vec<String>> {
        self.check().map(|()| self.commands.input_fields())
    }

    async fn connect(&self) -> Result<RedisConnection, Fault> {
        RedisConnection::connect(&self.server).await
    }

    async fn exchange(&self, connection: &mut RedisConnection, batch: &mut Batch) -> Result<(), Fault> {
        for records in Vec::from_iter(batch.pending()).chunks(MAX_PIPELINE) {
            self.pipeline(connection, batch, records).await?;
        }
        Ok(())
    }
}

impl RedisConnector {
    pub(super) fn check(&self) -> Result<()> {
        self.server.check()?;
        self.commands.check()?;
        self.batch.check()
    }

    async fn pipeline(
        &self,
        connection: &mut RedisConnection,
        batch: &mut Batch,
        records: &[usize],
    ) -> Result<(), Fault> {
        let (form, mut scratch) = (self.commands.form().map_err(Fault::setup)?, Vec::new());
        let (mut sent, mut commands) = (Vec::with_capacity(records.len()), Vec::with_capacity(records.len()));
        for &index in records {
            match self.commands.command(form, batch.record(index), &mut scratch) {
                Ok(command) => {
                    sent.push(index);
                    commands.push(command);
                }
                Err(error) => batch.reject(index, error),
            }
        }
        let (mut answered, mut outage) = (Vec::with_capacity(sent.len()), None);
        for (index, reply) in sent.into_iter().zip(connection.run(commands, 1).await) {
            match reply.map_err(|error| connection.fault(&error)) {
                Ok(reply) => answered.push((index, reply)),
                Err(Fault { kind: FaultKind::Record, error }) => batch.reject(index, error),
                Err(fault) => {
                    outage.get_or_insert(fault);
                    // Repeating the later commands too keeps an older value from overwriting a newer one.
                    if self.commands.is_idempotent() {
                        break;
                    }
                }
            }
        }
        self.expire(connection, answered.iter().map(|&(index, _)| batch.record(index))).await?;
        for (index, reply) in answered {
            match self.emit(batch, index, reply) {
                Ok(()) => batch.done(index),
                Err(error) => batch.reject(index, error.into()),
            }
        }
        outage.map_or(Ok(()), Err)
    }

    /// This follows the writes' replies, so that a key which refused a write is not made to expire.
    async fn expire(
        &self,
        connection: &mut RedisConnection,
        written: impl Iterator<Item = Row<'_>>,
    ) -> Result<(), Fault> {
        let Some(secs) = self.commands.separate_expiry() else { return Ok(()) };
        let keys = HashSet::from_iter(written.filter_map(|record| self.commands.target(record).ok()));
        let commands = keys.into_iter().map(|key| cmd("EXPIRE").arg(key).arg(secs).take()).collect();
        match connection.run(commands, 1).await.into_iter().find_map(Result::err) {
            Some(error) => Err(Fault::outage(connection.fault(&error).error)),
            None => Ok(()),
        }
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
                batch.emit(
                    index,
                    FIRST_KEPT,
                    (str::from_utf8(&bytes).map_or(Value::Bytes(&bytes), Value::Text),),
                );
            }
            (_, _, count) => batch.emit(index, FIRST_KEPT, (Option::<i64>::from_redis_value(count)?,)),
        }
        Ok(())
    }
}
