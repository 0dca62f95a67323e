//! Refuses input whose keys have another type than the stored ones, since each would get a second, empty state.
//!
//! Types are not declared, and one odd record must not stop a job. So only the first inputs of a new run are checked,
//! until one has the stored types, and a key is refused only if it is stored under another type.

use anyhow::{bail, ensure};
use gale_model::checkpoints::DROP_UNCLAIMED;
use gale_model::value::{RowWriter, Value};

use super::key::Key;
use super::snapshot::for_each_state;
use crate::{Bolt, Result, Tuple};

const MOST_CHECKS: u32 = 100_000;

/// One executor's check, which outlasts rollbacks.
#[derive(Default)]
pub struct KeyCheck {
    has_begun: bool,
    /// One of the stored keys, while the check goes on.
    sample: Option<Key<'static>>,
    checks: u32,
}

impl KeyCheck {
    /// Call it with each task that was restored. The first with any key gives the sample.
    pub fn begin(&mut self, bolt: &mut dyn Bolt) {
        if !self.has_begun {
            for_each_state(bolt, &mut |_, table| {
                self.sample = self.sample.take().or_else(|| table.any_key())
            });
            self.has_begun = self.sample.is_some();
        }
    }

    pub fn is_needed(&self) -> bool {
        self.sample.is_some()
    }

    pub fn check(&mut self, bolt: &mut dyn Bolt, input: &Tuple) -> Result<()> {
        let (Some(sample), Ok(key)) = (&self.sample, input.key()) else { return Ok(()) };
        let (stored, values) = (sample.values(), key.values());
        let advice =
            format!("group it as before, or set {DROP_UNCLAIMED} to true to leave the stored keys behind");
        ensure!(
            stored.len() == values.len(),
            "its stored keys are such as {sample:?}, and it now gets {key:?}; {advice}"
        );
        let is_alike = stored.zip(values).all(|(stored, value)| is_same_type(stored, value));
        if !is_alike && let Some(twin) = retyped(&key, sample) {
            let (mut has_twin, mut has_key) = (false, false);
            for_each_state(bolt, &mut |_, table| {
                (has_twin, has_key) = (has_twin || table.has(&twin), has_key || table.has(&key));
            });
            if has_twin && !has_key {
                bail!(
                    "the type of its keys has changed: it has state for {twin:?}, and now gets {key:?}; {advice}"
                );
            }
        }
        self.checks += 1;
        self.sample.take_if(|_| is_alike || self.checks == MOST_CHECKS);
        Ok(())
    }
}

fn is_same_type(left: Value, right: Value) -> bool {
    let is_number = |value| matches!(value, Value::Integer(_) | Value::BigInteger(_) | Value::Float(_));
    is_number(left) && is_number(right) || std::mem::discriminant(&left) == std::mem::discriminant(&right)
}

/// The key with the types of another.
fn retyped(key: &Key, like: &Key) -> Option<Key<'static>> {
    let mut scratch = Vec::new();
    let mut row = RowWriter::new(&mut scratch);
    for (value, like) in key.values().zip(like.values()) {
        let text = match value {
            Value::Text(text) => text.to_owned(),
            Value::Bytes(bytes) => String::from_utf8_lossy(bytes).into_owned(),
            other => format!("{other:?}"),
        };
        let retyped = match like {
            _ if is_same_type(value, like) => row.push(&value),
            Value::Text(_) => row.push(&text),
            Value::Bytes(_) => row.push(&Value::Bytes(text.as_bytes())),
            _ => row.push(&serde_json::from_str::<serde_json::Value>(&text).ok()?),
        };
        row = retyped.ok()?;
    }
    let row = row.finish().ok()?;
    Key::of(row, &Vec::from_iter(0..row.len())).ok().map(Key::into_owned)
}
