//! The methods of the gateway that the connectors call.

use std::time::Duration;

use anyhow::anyhow;
use gale_kit::Fault;
use gale_model::thrift::Writer;
use gale_model::thrift::kind::{BOOL, MAP, STRING, STRUCT};

use super::connection::Connection;
use super::errors::{Unexplained, malformed, outcome};
use super::server::{check_table, split_table};
use super::structs::{LAYOUT_KEY, read_families, write_get};
use super::{ColumnName, Found, HBaseServer, Puts, Scan};

/// The values in one request, which then fits in a frame of the usual 2 MiB.
pub const REQUEST_BYTES: usize = 1 << 20;
const CREATION_POLL: Duration = Duration::from_millis(50);

/// One connection to a Thrift2 gateway. Its calls have no time limit of their own, and may be dropped.
pub struct HBaseClient(Connection);

impl HBaseClient {
    /// Connects, and checks that the gateway is of the right kind.
    pub async fn connect(server: &HBaseServer) -> Result<Self, Fault> {
        Connection::open(server).await.map(Self)
    }

    /// Checks that a table can be read, and has the families of these columns.
    pub async fn check(&mut self, table: &str, columns: &[ColumnName<'_>]) -> Result<(), Fault> {
        let arguments = |out: &mut Writer| write_get(b"\0", columns, out.text(1, table).field(STRUCT, 2));
        match self.0.call("exists", arguments).await {
            // The text of a `TableNotFoundException` is only the name.
            Err(fault) if split_table(&fault.to_string()) == split_table(table) => {
                Err(Fault::setup(anyhow!("there is no such table")))
            }
            result => result.map(drop),
        }
    }

    /// Writes rows, each atomically. After an error any of them may have been written.
    pub async fn put(&mut self, table: &str, puts: &Puts) -> Result<(), Fault> {
        match self.0.call("putMultiple", |out| puts.write(2, out.text(1, table))).await.map(drop) {
            // The gateway gives no reason both for a cell that is too large and when HBase is down. The check tells
            // them apart.
            Err(fault) if fault.error.is::<Unexplained>() => {
                self.check(table, &[]).await?;
                Err(Fault::record(fault.error.context("a cell may be over hbase.client.keyvalue.maxsize")))
            }
            result => result,
        }
    }

    /// Reads some columns of these rows, in order.
    pub async fn get(
        &mut self,
        table: &str,
        rows: &[impl AsRef<[u8]>],
        columns: &[ColumnName<'_>],
    ) -> Result<Found<'_>, Fault> {
        let arguments = |out: &mut Writer| {
            out.text(1, table).structs(2, rows.len());
            rows.iter().for_each(|row| write_get(row.as_ref(), columns, out));
        };
        let found = Found::read(self.0.call("getMultiple", arguments).await?);
        found.filter(|found| found.rows().len() == rows.len()).ok_or_else(malformed)
    }

    /// Reads the first rows of a range. It leaves no scanner open.
    pub async fn scan(&mut self, table: &str, scan: &Scan<'_>) -> Result<Found<'_>, Fault> {
        let arguments = |out: &mut Writer| {
            scan.write(out.text(1, table).field(STRUCT, 2));
            out.number(3, scan.limit as i32);
        };
        Found::read(self.0.call("getScannerResults", arguments).await?).ok_or_else(malformed)
    }

    /// Adds to some counters of a row in the next [`increment`](Self::increment). The gateway takes one row a call.
    pub fn queue_increment(
        &mut self,
        table: &str,
        row: &[u8],
        columns: &[ColumnName],
        amounts: &[i64],
    ) -> Result<(), Fault> {
        self.0.queue("increment", |out| {
            out.text(1, table).field(STRUCT, 2).text(1, row).structs(2, columns.len());
            for ((family, qualifier), &amount) in columns.iter().zip(amounts) {
                out.text(1, family).text(2, qualifier).long(3, amount).stop();
            }
            let return_results = false;
            out.field(BOOL, 7).raw(&[return_results.into()]).stop();
        })
    }

    /// Sends the queued increments at once, and hands over each one's outcome as it arrives.
    pub async fn increment(&mut self, mut settle: impl FnMut(Result<(), Fault>)) -> Result<(), Fault> {
        self.0.send(|kind, body| settle(outcome(kind, body).map(drop))).await.map(drop)
    }

    /// Deletes whole rows.
    pub async fn delete(&mut self, table: &str, rows: &[impl AsRef<[u8]>]) -> Result<(), Fault> {
        let arguments = |out: &mut Writer| {
            out.text(1, table).structs(2, rows.len());
            rows.iter().for_each(|row| _ = out.text(1, row).stop());
        };
        self.0.call("deleteMultiple", arguments).await.map(drop)
    }

    /// Makes a table with one family unless it exists. It refuses one that was made with another `layout`, or whose
    /// cells expire.
    pub async fn provide(&mut self, table: &str, family: &str, layout: &str) -> Result<(), Fault> {
        check_table(table).map_err(Fault::setup)?;
        if !self.ask("tableExists", table).await? {
            let descriptor = |out: &mut Writer| {
                write_name(table, out.field(STRUCT, 1)).structs(2, 1).text(1, family);
                out.field(MAP, 3).raw(&[STRING, STRING]).raw(&1u32.to_be_bytes());
                out.bytes(LAYOUT_KEY.as_bytes()).bytes(layout.as_bytes()).stop().stop();
            };
            let created = self.0.call("createTable", descriptor).await.map(drop);
            // Another task may have been first.
            if created.is_err() && !self.ask("tableExists", table).await? {
                return created.map_err(|fault| fault.context(format!("cannot create `{table}`")));
            }
        }
        while !(self.ask("isTableEnabled", table).await? && self.ask("isTableAvailable", table).await?) {
            if self.ask("isTableDisabled", table).await? {
                return Err(Fault::outage(anyhow!("`{table}` is disabled")));
            }
            tokio::time::sleep(CREATION_POLL).await;
        }
        let descriptor = self.0.call("getTableDescriptor", |out| _ = write_name(table, out)).await?;
        let families = read_families(descriptor).ok_or_else(malformed)?;
        match families.iter().find(|it| it.name == family.as_bytes() && it.layout == layout.as_bytes()) {
            Some(found) if found.expires => {
                Err(anyhow!("`{table}` has a TTL, and so would lose what is written"))
            }
            Some(_) => Ok(()),
            None => Err(anyhow!("`{table}` lacks the family `{family}` whose {LAYOUT_KEY} is `{layout}`")),
        }
        .map_err(Fault::setup)
    }

    async fn ask(&mut self, method: &str, table: &str) -> Result<bool, Fault> {
        let answer = self.0.call(method, |out| _ = write_name(table, out)).await?.byte();
        answer.map(|byte| byte != 0).ok_or_else(malformed)
    }
}

fn write_name<'a>(table: &str, out: &'a mut Writer) -> &'a mut Writer {
    let (namespace, name) = split_table(table);
    out.field(STRUCT, 1).text(1, namespace).text(2, name).stop()
}
