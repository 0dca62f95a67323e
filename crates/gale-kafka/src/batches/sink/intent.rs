//! Notes each batch in the state store before it is committed, since Kafka forgets the last txid after a week.

use std::time::Duration;

use anyhow::{Context as _, Result};
use gale_engine::state::{StateStore, scope_part};
use gale_engine::{Clock, Context};
use gale_model::format::Versioned;
use gale_trident::BatchId;
use serde::{Deserialize, Serialize};

use crate::LAST_TXID;

const KEY: &str = "intent";
/// Kafka has never had a shorter default for `offsets.retention.minutes`.
const SHORTEST_RETENTION: Duration = Duration::from_secs(86_400);

#[derive(Serialize, Deserialize)]
struct Intent {
    txid: u64,
    unix_ms: i64,
    /// Whether Kafka held an earlier batch's txid then.
    follows_another: bool,
}

impl Versioned for Intent {
    const KIND: &'static str = "gale-kafka-intent";
    const VERSION: u32 = 1;
}

pub struct Intents {
    store: Box<dyn StateStore>,
    scope: String,
    fence: u64,
}

impl Intents {
    pub fn take_over(context: &Context, sink: &str) -> Result<Option<Self>> {
        let Some(mut store) = context.open_state_store()? else { return Ok(None) };
        let scope = format!("kafka-sink-{}", scope_part(sink));
        Ok(Some(Self { fence: store.take_over(&scope)?, store, scope }))
    }

    pub fn note(&mut self, txid: u64, last_txid: u64) -> Result<()> {
        let intent = Intent { txid, unix_ms: Clock::now(), follows_another: last_txid > 0 };
        self.store.write(&self.scope, self.fence, KEY, &intent.encode())
    }

    /// The last txid in the topic, where Kafka has none. If this very batch may be there, only the operator can tell.
    pub fn last_txid(&mut self, context: &Context, batch: BatchId) -> Result<u64> {
        let intent = self.store.read(&self.scope, KEY)?.map(|bytes| Intent::decode(&bytes)).transpose()?;
        let is_forgotten = |it: &Intent| {
            it.follows_another || Clock::now() - it.unix_ms > SHORTEST_RETENTION.as_millis() as i64
        };
        if !intent
            .is_some_and(|intent| batch.is_replay() && intent.txid == batch.txid && is_forgotten(&intent))
        {
            return Ok(0);
        }
        let (txid, before) = (batch.txid, batch.txid - 1);
        context.config().get::<u64>(LAST_TXID)?.filter(|given| [txid, before].contains(given)).with_context(|| {
            format!(
                "Kafka has forgotten whether batch {txid} was committed; set {LAST_TXID} to {txid} if its records \
                 reached the topic, or to {before} to write them"
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_is_read() {
        let intent =
            Intent::decode(b"gale-kafka-intent 1\n{\"txid\":7,\"unix_ms\":9,\"follows_another\":true}")
                .unwrap();
        assert_eq!((intent.txid, intent.unix_ms, intent.follows_another), (7, 9, true));
    }
}
