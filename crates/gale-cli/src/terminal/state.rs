//! Checkpoints, keyed state and watermarks as `gale top` shows them.

use gale_cluster::state_figures::{Checkpoints, ComponentState, EventTime, StateFigures};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::show::megabytes;

pub const HEADING: [&str; 5] = ["State", "Watermark", "Behind", "Keys", "Stored"];
/// One that has been under way for less is not worth a word.
const NOTABLE_MS: u64 = 2000;

fn seconds(ms: f64) -> String {
    format!("{:.1} s", ms / 1000.0)
}

fn size(bytes: u64) -> String {
    if bytes < 1_000_000 { format!("{:.1} kB", bytes as f64 / 1e3) } else { megabytes(bytes) }
}

pub fn checkpoint_lines(state: &StateFigures) -> Vec<String> {
    let Some(it) = &state.checkpoints else {
        let silence = "The worker that coordinates checkpoints is not reporting.";
        return Vec::from_iter(state.checkpointed.then(|| silence.to_owned()));
    };
    let latest = it.latest.map_or("No checkpoint is complete yet.".to_owned(), |latest| {
        let (age, written, stored) =
            (seconds(it.age_ms as f64), size(it.written_bytes), size(it.stored_bytes));
        let idle = if it.is_idle { ", and nothing has changed since" } else { "" };
        format!(
            "Checkpoint {latest} is {age} old{idle}. It took {} ms, and wrote {written} of {stored}.",
            it.duration_ms
        )
    });
    let pending = it.pending_ms.filter(|&ms| ms >= NOTABLE_MS);
    let pending = pending.map(|ms| format!("The next has been under way for {}.", seconds(ms as f64)));
    let cause = it.last_rollback_cause.as_ref();
    let rollbacks = cause.map(|cause| format!("Rollbacks: {}. The last: {cause}", it.rollbacks));
    [Some(latest), pending, rollbacks].into_iter().flatten().collect()
}

pub fn row((component, it): (&String, &ComponentState)) -> [String; 5] {
    let watermark = match (it.event_time, it.watermark_ms) {
        (_, Some(ms)) => {
            Some(Timestamp::from_millisecond(ms).map_or(ms.to_string(), |time| format!("{time:.0}")))
        }
        (Some(EventTime::Ended), _) => Some("input ended".to_owned()),
        (event_time, _) => event_time.map(|_| "none yet".to_owned()),
    };
    let lag = it.watermark_lag_ms.map(|ms| seconds(ms as f64));
    let keys = it.state_keys.map(|keys| keys.to_string());
    [Some(component.clone()), watermark, lag, keys, it.state_bytes.map(size)]
        .map(|cell| cell.unwrap_or("-".to_owned()))
}

pub fn checkpoints_json(it: &Checkpoints) -> Value {
    json!({
        "latest": it.latest,
        "age_ms": it.age_ms,
        "unconfirmed_ms": it.unconfirmed_ms,
        "duration_ms": it.duration_ms,
        "written_bytes": it.written_bytes,
        "stored_bytes": it.stored_bytes,
        "pending_ms": it.pending_ms,
        "completed": it.completed,
        "rollbacks": it.rollbacks,
        "last_rollback_cause": it.last_rollback_cause,
    })
}

pub fn state_json(it: &ComponentState) -> Value {
    json!({
        "keys": it.state_keys,
        "bytes": it.state_bytes,
        "event_time": it.event_time,
        "watermark_ms": it.watermark_ms,
        "watermark_lag_ms": it.watermark_lag_ms,
    })
}
