//! Checkpoints as tables and JSON.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use gale_engine::checkpoint::stored::{self, Blob, Record, SCOPE_PREFIX, TaskRecord};
use gale_stores::StateStore;
use serde_json::{Value, json};

use crate::show;

/// The keys and the stored bytes of some tasks.
fn size<'a>(tasks: impl IntoIterator<Item = &'a TaskRecord>) -> (u64, u64) {
    tasks.into_iter().fold((0, 0), |(keys, bytes), task| {
        (keys + task.keys, bytes + task.snapshots.iter().flatten().map(|blob| blob.bytes).sum::<u64>())
    })
}

fn total(record: &Record) -> (u64, u64) {
    size(record.components.values().flatten())
}

fn completed(record: &Record) -> String {
    let time = jiff::Timestamp::from_second((record.completed_unix_ms / 1000) as i64);
    time.unwrap_or_default().to_string()
}

pub fn summary(record: &Record) -> String {
    let (keys, bytes) = total(record);
    format!("checkpoint {} ({keys} keys, {})", record.checkpoint, show::megabytes(bytes))
}

fn as_json(record: &Record) -> Value {
    let components = record.components.iter().map(|(id, tasks)| {
        let (keys, bytes) = size(tasks);
        (id.clone(), json!({"tasks": tasks.len(), "keys": keys, "bytes": bytes}))
    });
    let (keys, bytes) = total(record);
    json!({
        "name": record.topology_name,
        "checkpoint": record.checkpoint,
        "completed_unix_ms": record.completed_unix_ms,
        "input_ended": record.input_ended,
        "keys": keys,
        "bytes": bytes,
        "components": Value::from_iter(components),
    })
}

/// A scope's record, if each of its parts is there. A running topology may replace them meanwhile.
pub fn load_whole(store: &mut dyn StateStore, scope: &str) -> Result<Option<Record>> {
    let mut record = stored::load(store, scope)?;
    loop {
        let keys = HashSet::<String>::from_iter(store.keys(scope)?);
        let missing = record.iter().flat_map(Record::blobs).find(|blob| !keys.contains(&blob.key));
        let Some(Blob { key, .. }) = missing else { return Ok(record) };
        let latest = stored::load(store, scope)?;
        ensure!(latest != record, "the checkpoint is damaged: `{key}` is missing");
        record = latest;
    }
}

/// A damaged checkpoint fails the command, once the others are listed.
pub fn list(store: &mut dyn StateStore, location: &str, json: bool) -> Result<()> {
    let (mut records, mut failures) = (Vec::new(), Vec::new());
    for scope in store.scopes()?.iter().filter(|scope| scope.starts_with(SCOPE_PREFIX)) {
        match load_whole(store, scope) {
            Ok(record) => records.extend(record.filter(|record| record.checkpoint > 0)),
            Err(error) => failures.push(format!("{}: {error:#}", show::printable(scope))),
        }
    }
    records.sort_by(|a, b| a.topology_name.cmp(&b.topology_name));
    if json {
        show::say(format!("{:#}", Value::from_iter(records.iter().map(as_json))));
    } else if !records.is_empty() {
        show::say(table(&records));
    } else if failures.is_empty() {
        show::say(format!("No checkpoints in {location}."));
    }
    ensure!(failures.is_empty(), "{}", failures.join("\nerror: "));
    Ok(())
}

fn table(records: &[Record]) -> String {
    let rows = records.iter().map(|record| {
        let (name, (keys, bytes)) = (&record.topology_name, total(record));
        show::cells([name, &record.checkpoint, &completed(record), &keys, &bytes, &next_run(record)])
    });
    show::table(["Topology", "Checkpoint", "Completed", "Keys", "Bytes", "Next run"], 1..5, rows)
}

fn next_run(record: &Record) -> &'static str {
    if record.input_ended && !record.is_committing { "starts anew, since the input ended" } else { "resumes" }
}

pub fn show(record: &Record, json: bool) {
    if json {
        return show::say(format!("{:#}", as_json(record)));
    }
    let (number, time) = (record.checkpoint, completed(record));
    show::say(format!("Checkpoint {number} was completed at {time}. The next run {}.", next_run(record)));
    let rows = record.components.iter().map(|(id, tasks)| {
        let (keys, bytes) = size(tasks);
        show::cells([id, &tasks.len(), &keys, &bytes])
    });
    show::say(show::table(["Component", "Tasks", "Keys", "Bytes"], 1.., rows));
}
