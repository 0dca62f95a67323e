//! A batch as one transaction, or one round of lookups.

use anyhow::{Context as _, Result, bail};
use gale_engine::{Context, Streams};
use gale_kit::{Batch, BatchOptions, Batched, Connector, Fault, input_fields};
use gale_model::time::{TimeFormat, TimeReader};

use super::cells::Cells;
use super::fold::fold;
use super::kinds::{Found, Kind, Match};
use super::plan::{Insert, Plan};
use super::{SqlConnection, SqlLookup, SqlServer, mysql, postgres};

/// Lookups that are marked as done together, so that a slow query still gets through its batch.
const LOOKUPS_AT_ONCE: usize = 512;

/// Any of the SQL bolts.
pub type SqlBolt = Batched<SqlConnector>;

/// What is inside a [`SqlBolt`].
pub struct SqlConnector {
    pub(super) server: SqlServer,
    pub(super) plan: Plan,
    pub(super) time: TimeFormat,
    /// Made of `time` when the task starts.
    pub(super) times: TimeReader,
    pub(super) batch: BatchOptions,
}

/// A connection, with a [`SqlConnector`]'s statements.
pub enum Session {
    MySql(mysql::Session),
    Postgres(postgres::Session),
}

impl Connector for SqlConnector {
    type Session = Session;

    fn batch_options(&self) -> &BatchOptions {
        &self.batch
    }

    fn declare(&self, streams: &mut Streams) {
        streams.reads(self.plan.parameters());
        if let Plan::Lookup(lookup) = &self.plan {
            streams.reads(&lookup.keep).declare(lookup.keep.iter().chain(&lookup.output_fields));
        }
    }

    fn prepare(&mut self, context: &Context) -> Result<Vec<String>> {
        if let Plan::Insert(Insert { columns, fields, .. }) = &mut self.plan
            && columns.is_empty()
            && fields.is_empty()
        {
            *columns = input_fields(context)?;
        }
        self.check()?;
        self.times = self.time.reader()?;
        match &self.plan {
            plan if plan.parameters().is_empty() => bail!("the input has no fields to write"),
            Plan::Lookup(SqlLookup { parameters, keep, .. }) => Ok([&parameters[..], keep].concat()),
            plan => Ok(plan.parameters().to_vec()),
        }
    }

    async fn connect(&self) -> Result<Session, Fault> {
        let Self { server, plan, batch, .. } = self;
        let mut session = match server.connect(batch.timeout()).await? {
            SqlConnection::MySql(link) => {
                Session::MySql(mysql::Session::open(link, plan, batch.max_records).await?)
            }
            SqlConnection::Postgres(link) => Session::Postgres(postgres::Session::open(link, plan).await?),
        };
        if let Plan::Insert(insert @ Insert { upsert: Some(upsert), .. }) = plan {
            let (Session::MySql(mysql::Session { kinds, .. })
            | Session::Postgres(postgres::Session { kinds, .. })) = &mut session;
            for column in insert.positions(&upsert.key) {
                if let Kind::Timestamp(precision) | Kind::Time(precision) = &mut kinds[column] {
                    precision.is_key = true;
                }
            }
        }
        Ok(session)
    }

    async fn exchange(&self, session: &mut Session, batch: &mut Batch) -> Result<(), Fault> {
        let (mut cells, records, mut rows) = self.convert(session, batch);
        match &self.plan {
            _ if rows.is_empty() => return Ok(()),
            Plan::Lookup(lookup) => {
                for (records, rows) in records.chunks(LOOKUPS_AT_ONCE).zip(rows.chunks(LOOKUPS_AT_ONCE)) {
                    let found = match session {
                        Session::MySql(session) => session.look_up(&cells, rows).await?,
                        Session::Postgres(session) => session.look_up(&cells, rows).await?,
                    };
                    emit(lookup, batch, records, found);
                }
                return Ok(());
            }
            Plan::Insert(insert @ Insert { upsert: Some(upsert), .. }) => {
                let (key, add) = (insert.positions(&upsert.key), insert.positions(&upsert.add));
                rows = fold(&mut cells, rows, &key, &add).map_err(Fault::record)?;
                if let Session::MySql(session) = session {
                    session.order(&cells, &mut rows, &key, upsert.case_insensitive_keys);
                }
            }
            _ => {}
        }
        match session {
            Session::MySql(session) => session.write(&cells, &rows).await,
            Session::Postgres(session) => session.write(&self.plan, &cells, &rows).await,
        }
    }
}

impl SqlConnector {
    pub(super) fn check(&self) -> Result<()> {
        self.server.check()?;
        self.plan.check()?;
        self.time.reader().context("`time`")?;
        self.batch.check()
    }

    /// Rejects the pending records that cannot be sent, and returns the others' indexes and their rows.
    fn convert(&self, session: &Session, batch: &mut Batch) -> (Cells, Vec<usize>, Vec<usize>) {
        let fields = self.plan.parameters();
        let (Session::MySql(mysql::Session { kinds, .. })
        | Session::Postgres(postgres::Session { kinds, .. })) = session;
        // A null key matches no row, and a null amount would erase the sum.
        let required = match &self.plan {
            Plan::Insert(insert @ Insert { upsert: Some(upsert), .. }) => {
                [insert.positions(&upsert.key), insert.positions(&upsert.add)].concat()
            }
            _ => Vec::new(),
        };
        let pending = Vec::from_iter(batch.pending());
        let bytes = pending.iter().map(|&index| batch.record(index).as_bytes().len()).sum();
        let mut cells = Cells::new(fields.len(), pending.len(), bytes);
        let (mut records, mut rows) = (Vec::with_capacity(pending.len()), Vec::with_capacity(pending.len()));
        for index in pending {
            let row = cells.push(batch.record(index), kinds, fields, &self.times).and_then(|row| {
                if let Some(&column) = required.iter().find(|&&column| cells.get(row, column).is_none()) {
                    bail!("field `{}` is null, which a key or an amount cannot be", fields[column]);
                }
                if let Session::MySql(session) = session {
                    session.check_size(&cells, row)?;
                }
                Ok(row)
            });
            match row {
                Ok(row) => {
                    records.push(index);
                    rows.push(row);
                }
                Err(error) => batch.reject(index, error),
            }
        }
        (cells, records, rows)
    }
}

fn emit(lookup: &SqlLookup, batch: &mut Batch, records: &[usize], found: Vec<Match>) {
    let (first_kept, mut is_missing) = (lookup.parameters.len(), vec![true; records.len()]);
    for (at, values) in found {
        is_missing[at] = false;
        batch.emit(records[at], first_kept, values);
    }
    let nulls = vec![Found::NULL; lookup.output_fields.len()];
    for (&index, is_missing) in records.iter().zip(is_missing) {
        if is_missing && lookup.emit_missing {
            batch.emit(index, first_kept, &nulls);
        }
        batch.done(index);
    }
}
