//! What comes of reading a record, and of a bad one in a checkpointed topology.

use anyhow::{Error, Result, anyhow};
use gale_connectors::kit::Metrics;
use gale_connectors::kit::retry::Fate;
use gale_engine::SpoutCollector;

use super::RecordId;
use super::output::Output;
use crate::Record;

pub const DROPPED: &str = "records were dropped, as `max_retries` allows";

pub enum Reading {
    /// Whether it gave a tuple, or why it could not.
    Emitted(Result<bool>),
    /// Its partition must wait at this offset.
    StuckAt(i64),
}

impl Reading {
    /// A checkpoint has one offset for each partition, so a bad record is dealt with before the next is read.
    #[cold]
    pub fn of_bad_record(
        record: &Record,
        id: RecordId,
        fate: Fate,
        cause: &Error,
        output: &Output,
        metrics: &Metrics,
        out: &mut SpoutCollector<RecordId>,
    ) -> Self {
        let Record { topic, partition, offset, .. } = *record;
        let (outcome, reading) = match fate {
            Fate::Retry(_) => {
                ("holds up its partition, as nothing takes dead letters", Self::StuckAt(offset))
            }
            Fate::DeadLetter => {
                output.emit_dead_letter(record, &format!("{cause:#}"), id, out);
                ("is a dead letter", Self::Emitted(Ok(true)))
            }
            Fate::Drop => {
                out.report_loss(DROPPED);
                ("is dropped", Self::Emitted(Ok(false)))
            }
        };
        metrics.bad_records.add(matches!(reading, Self::Emitted(_)).into());
        out.report_error(anyhow!(
            "the record at offset {offset} in partition {partition} of `{topic}` {outcome}: {cause:#}"
        ));
        reading
    }
}
