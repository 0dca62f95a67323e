//! A bolt's tuple loop, which is the only part of its executor that is compiled for its type.

use std::sync::Arc;

use gale_model::assignment::TaskId;

use crate::api::tuple::Schema;
use crate::flow::flusher::Alarm;
use crate::flow::record::{Record, Run as Records, edge_at};
use crate::keyed::prefetch::{KEYS_AHEAD, Keys, prefetch};
use crate::keyed::timers::Timers;
use crate::{Bolt, Collector, Key, Result, Tuple};

/// Consecutive tuples of one stream from one task to another, for which everything is looked up once.
pub struct Run<'a> {
    pub schema: &'a Arc<Schema>,
    pub source_task: TaskId,
    /// The channel's offset at the end of the bytes.
    pub end: u64,
    pub debug: bool,
    pub has_origins: bool,
    /// Whether keys must be compared with those of restored state.
    pub checks_keys: bool,
    /// Whether some inputs were dead letters before a rollback.
    pub has_undone_letters: bool,
}

/// What an executor calls. It costs one virtual call for each run, inside which `execute` and its emits are inlined.
pub trait BoltTask: Bolt {
    /// Executes the run at the start of `bytes`, until it ends, a tuple fails or the alarm is due. Even after
    /// a panic, `bytes` is what follows the last tuple that was begun.
    fn execute_run(&mut self, run: Run, out: &mut Collector, bytes: &mut &[u8], alarm: &Alarm) -> Result<()>;
}

impl<B: Bolt> BoltTask for B {
    fn execute_run(&mut self, run: Run, out: &mut Collector, bytes: &mut &[u8], alarm: &Alarm) -> Result<()> {
        if let Some(bolt) = self.as_foreign() {
            return crate::foreign::execute_run(bolt, &run, out, bytes);
        }
        let (records, field_count) = (Records::at(bytes), run.schema.fields.len());
        let is_inspected = run.debug || run.checks_keys || out.keeps_inputs;
        while records.continues(bytes)
            && let Some((mut record, rest)) = Record::split(bytes)
        {
            *bytes = rest;
            if run.has_origins {
                out.outlet.set_origin(record.take_origin().unwrap_or_default());
            }
            let tuple =
                Tuple { row: record.row(field_count), schema: run.schema, source_task: run.source_task };
            out.begin_input(record.roots, edge_at(run.end - rest.len() as u64));
            if !is_inspected || inspect(&run, self, &tuple, out)? {
                out.call(
                    #[inline(always)]
                    |out| self.execute(&tuple, out),
                )
                .or_else(|error| out.divert(&tuple, error))?;
            }
            out.input_succeeded();
            if alarm.is_due() {
                break;
            }
        }
        Ok(())
    }
}

/// Starts to load the state of the first few tuples of a run, and returns the bytes after those. It is `None` if
/// the bolt has no large state.
pub fn prefetch_start<'b>(
    bolt: &mut dyn Bolt,
    timers: &[Timers],
    (schema, has_origins): (&Schema, bool),
    mut bytes: &'b [u8],
) -> Option<&'b [u8]> {
    let positions = schema.key.as_deref().filter(|_| prefetch(bolt, &[], &[]))?;
    let (records, mut keys) = (Records::at(bytes), Keys::new());
    while keys.len() < KEYS_AHEAD
        && records.continues(bytes)
        && let Some((mut record, rest)) = Record::split(bytes)
    {
        if has_origins {
            record.take_origin();
        }
        keys.push(Key::of(record.row(schema.fields.len()), positions).ok()?);
        bytes = rest;
    }
    prefetch(bolt, &keys, timers).then_some(bytes)
}

/// Logs an input, keeps it for a dead letter, and checks its key. It says whether to execute it.
#[inline(never)]
fn inspect(run: &Run, bolt: &mut dyn Bolt, tuple: &Tuple, out: &mut Collector) -> Result<bool> {
    if run.debug {
        tracing::info!(task = out.task, "execute {tuple:?}");
    }
    if out.keeps_inputs {
        out.keep_input(tuple);
    }
    let checked = if run.checks_keys { out.key_check().lock().check(bolt, tuple) } else { Ok(()) };
    if let Err(error) = checked {
        return out.divert(tuple, error).map(|()| false);
    }
    Ok(!(run.has_undone_letters && out.divert_again(tuple)))
}
