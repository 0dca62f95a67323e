//! Map state in two tables: the records in `<table>`, and the intents in `<table>_intents`.

use anyhow::Result;
use gale_clients::sql::SqlServer;
use gale_engine::Context;
use gale_engine::state::{Intent, MapEntry, MapStore, MapStoreFactory};

use super::intents::Intents;
use super::records::Records;
use super::session::Session;
use crate::blocking::{BlockingClient, Server};

/// Keeps a Trident map state in PostgreSQL or MySQL, where `SELECT name, value FROM <table>` gives each key, and its
/// value as JSON.
#[derive(Clone, Debug)]
pub struct SqlMap {
    server: SqlServer,
    table: String,
}

impl SqlMap {
    /// The map in the table with this name, which Gale creates and no other state may use. A schema may come first,
    /// as in `reports.counts`.
    pub fn new(server: SqlServer, table: impl Into<String>) -> Self {
        Self { server, table: table.into() }
    }
}

impl MapStoreFactory for SqlMap {
    fn open(&self, _: &Context) -> Result<Box<dyn MapStore>> {
        Ok(BlockingClient::open(self.clone(), format!("the map in the table `{}`", self.table))?)
    }
}

impl Server for SqlMap {
    type Session = (Session, Records, Intents);

    async fn connect(&self) -> Result<Self::Session> {
        let Self { server, table } = self;
        let mut session = Session::open(server).await?;
        let records = Records::provide(&mut session, table).await?;
        let intents = Intents::provide(&mut session, &format!("{table}_intents")).await?;
        Ok((session, records, intents))
    }
}

impl MapStore for BlockingClient<SqlMap> {
    fn get(&mut self, keys: &[String]) -> Result<Vec<Option<MapEntry>>> {
        self.call(keys.len(), async |_, (session, records, _)| records.get(session, keys).await)
    }

    fn put(&mut self, entries: &[(String, MapEntry)]) -> Result<bool> {
        self.call(entries.len(), async |_, (session, records, _)| records.put(session, entries).await)
    }

    fn announce(&mut self, intent: &Intent) -> Result<Vec<Intent>> {
        self.call(intent.keys.len() >> 10, async |_, (session, _, intents)| {
            intents.announce(session, intent).await
        })
    }
}
