//! Records as few commands. No I/O.

use std::collections::hash_map::Entry;

use anyhow::Error;
use foldhash::HashMap;
use gale_model::value::{Row, Value};
use redis::Cmd;

use super::commands::{Commands, Form};

/// The most records in one command, since Redis serves no other client while it runs one.
const MAX_APPENDED: usize = 256;

/// How records share a command.
#[derive(Clone, Copy, PartialEq)]
pub enum Merge {
    Never,
    /// The command of this name takes the words of many.
    Append(&'static str),
    /// Whole amounts for one key are added up.
    Sum,
}

/// What to send for some records, which are known by their index in the batch.
#[derive(Default)]
pub struct Requests {
    pub commands: Vec<Cmd>,
    /// Each record's index in order, with the index of its command.
    pub sent: Vec<(usize, usize)>,
    pub rejected: Vec<(usize, Error)>,
}

impl Requests {
    pub fn new<'a>(
        commands: &Commands,
        form: Form,
        merge: Merge,
        records: impl Iterator<Item = (usize, Row<'a>)>,
    ) -> Self {
        let (mut this, mut scratch) = (Self::default(), Vec::new());
        // For each key, the index of its command and its sum so far.
        let mut sums = HashMap::<&str, (usize, i128)>::default();
        let mut room = 0;
        for (index, mut record) in records {
            let bytes = record.as_bytes().len();
            let pair = (record.next().unwrap_or(Value::Null), record.next().unwrap_or(Value::Integer(1)));
            if let (Merge::Sum, (Value::Text(key), Value::Integer(amount))) = (merge, pair) {
                let (command_at, sum) = match sums.entry(key) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => {
                        this.commands.push(Cmd::new());
                        new.insert((this.commands.len() - 1, 0))
                    }
                };
                *sum += i128::from(amount);
                this.sent.push((index, *command_at));
                continue;
            }
            let is_new = room == 0;
            if is_new {
                let (name, most) =
                    if let Merge::Append(name) = merge { (name, MAX_APPENDED) } else { (form.0, 1) };
                this.commands.push(commands.head(name, 2 * most + 2, bytes));
                room = most;
            }
            let command_at = this.commands.len() - 1;
            match commands.append(form, pair, &mut this.commands[command_at], &mut scratch) {
                Ok(()) => {
                    room -= 1;
                    this.sent.push((index, command_at));
                }
                Err(error) => {
                    if is_new {
                        this.commands.pop();
                        room = 0;
                    }
                    this.rejected.push((index, error));
                }
            }
        }
        for (key, (command_at, sum)) in sums {
            // Redis refuses a sum that is too large, and the amounts are then sent singly.
            let sum = i64::try_from(sum).map_or(Value::Text("too large"), Value::Integer);
            let command = &mut this.commands[command_at];
            *command = commands.head(form.0, 2, key.len());
            commands.append(form, (Value::Text(key), sum), command, &mut scratch).expect("neither is null");
        }
        this
    }
}
