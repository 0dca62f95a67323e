//! Sets a new key for each event.

use anyhow::{Context, Result, ensure};
use gale::connectors::redis::{RedisServer, RedisStore};
use redis::{Client, Connection, cmd, pipe};

use crate::events::{Checklist, Events};
use crate::pass::{Pass, Stopwatch};
use crate::{BATCH, Case, topology};

const KEYS_PER_COMMAND: usize = 250;

pub struct Keys {
    pub url: String,
}

impl Keys {
    fn connect(&self) -> Result<Connection> {
        Ok(Client::open(&*self.url)?.get_connection()?)
    }
}

impl Case for Keys {
    fn by_gale(&self, events: &'static Events) -> Result<Pass> {
        let store = RedisStore::new(RedisServer::new(&*self.url), "name", "text");
        topology::write(events, move || store.bolt())
    }

    /// A batch is one pipeline of `MSET`s.
    fn by_hand(&self, events: &Events) -> Result<Pass> {
        let (mut connection, mut pipeline) = (self.connect()?, pipe());
        let watch = Stopwatch::start()?;
        for mut batch in events.batches() {
            pipeline.clear();
            for _ in 0..BATCH / KEYS_PER_COMMAND {
                pipeline.cmd("MSET");
                for event in batch.by_ref().take(KEYS_PER_COMMAND) {
                    pipeline.arg(event.name).arg(event.text);
                }
            }
            pipeline.exec(&mut connection)?;
        }
        watch.stop(events.len())
    }

    fn verify(&self, events: &Events) -> Result<()> {
        let (mut connection, mut list) = (self.connect()?, Checklist::new(events));
        for batch in events.batches() {
            let names = Vec::from_iter(batch.map(|event| event.name));
            let texts: Vec<Option<String>> = cmd("MGET").arg(&names).query(&mut connection)?;
            for (name, text) in names.into_iter().zip(texts) {
                list.tick_pair(name, &text.with_context(|| format!("key {name} is missing"))?)?;
            }
        }
        ensure!(cmd("DBSIZE").query::<usize>(&mut connection)? == events.len(), "there are other keys");
        cmd("FLUSHALL").arg("SYNC").exec(&mut connection)?;
        list.finish()
    }
}
