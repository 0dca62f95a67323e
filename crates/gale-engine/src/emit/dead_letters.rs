//! Sets a bolt's input aside: on its own stream of dead letters, on its spout's, or in the state store.

use std::fmt;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::anyhow;
use gale_model::graph::{DEAD_LETTER_STREAM, Kind as ComponentKind};
use gale_model::value::{Row, Value, Values};
use parking_lot::MutexGuard;

use super::failed_inputs::{FailedInputs, fingerprint};
use crate::checkpoint::messages::Control;
use crate::dead_letters::writer::Waiter;
use crate::dead_letters::{DeadLetter, Kind};
use crate::executor::TaskEnvironment;
use crate::flow::record::Verdict;
use crate::origin::OriginId;
use crate::{Clock, Collector, Error, Held, Origin, Receipt, Restart, Result, Tuple};

/// How much of an input's values an error shows.
const SHOWN_CHARS: usize = 200;

/// An error that is the record's own fault, so that no retry would help. An `execute` that returns it sets its input
/// aside as a dead letter, and the job goes on.
#[derive(Debug)]
pub struct BadRecord(Error);

impl BadRecord {
    /// The error to return.
    pub fn because(cause: impl Into<Error>) -> Error {
        Self(cause.into()).into()
    }
}

impl fmt::Display for BadRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl std::error::Error for BadRecord {}

/// An error that names the input from which it arose.
#[derive(Debug)]
pub struct InputError {
    text: String,
    pub source: String,
    pub values: String,
    pub is_set_aside: bool,
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for InputError {}

/// The start of some values, for an error.
pub fn brief(values: Row) -> String {
    /// Stops the formatting of a huge value early.
    struct Start(String);

    impl fmt::Write for Start {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(&text[..text.floor_char_boundary(SHOWN_CHARS - self.0.len())]);
            if self.0.len() + char::MAX_LEN_UTF8 < SHOWN_CHARS { Ok(()) } else { Err(fmt::Error) }
        }
    }

    let mut start = Start(String::new());
    if fmt::write(&mut start, format_args!("{values:?}")).is_ok() { start.0 } else { start.0 + "..." }
}

/// The tuple on the stream `dead_letter`.
pub(super) fn letter<'a>(input: &'a Tuple, error: &'a str) -> impl Values + 'a {
    (input.source_component(), input.source_stream(), Value::List(input.values()), error)
}

impl TaskEnvironment {
    /// A cause, with where the record came from.
    pub(super) fn with_origin(&self, cause: &str, origin: OriginId) -> String {
        let origin = self.shared.origins.find(origin);
        origin.map_or_else(|| cause.to_owned(), |origin| format!("{cause} (from {origin})"))
    }

    /// A cause, with the input and where it came from.
    pub(super) fn with_input(&self, cause: &str, input: &Tuple, origin: OriginId) -> InputError {
        let from = self.shared.origins.find(origin).map(|origin| format!(" from {origin}"));
        let (source, values) = (input.source_component().to_owned(), brief(input.values()));
        let text = format!("{cause} (input {values}{})", from.unwrap_or_default());
        InputError { text, source, values, is_set_aside: false }
    }

    fn dead_letter(&self, input: &Tuple, error: &str, origin: OriginId) -> DeadLetter {
        let source = self.shared.plan.graph.component(input.source_component());
        DeadLetter {
            unix_ms: Clock::now(),
            component: self.component().id.clone(),
            error: error.to_owned(),
            origin: self.shared.origins.find(origin),
            is_raw: source.is_some_and(|source| source.kind == ComponentKind::Spout),
            fields: input.fields().to_vec(),
            values: input.values().into(),
        }
    }
}

impl Receipt {
    /// Has the input kept in the state store. It returns the receipt if that may be acked at once.
    pub(super) fn keep_in_store(self, input: &Tuple, cause: &str) -> Option<Self> {
        let env = std::sync::Arc::clone(&self.env);
        let letter = env.dead_letter(input, cause, self.origin);
        env.shared.dead_letters.note_refusal(env.component_index(), cause);
        if env.shared.plan.is_checkpointed {
            env.keep_with_checkpoint(Kind::Refused, &letter);
            return Some(self);
        }
        env.has_letter_to_store.store(true, SeqCst);
        env.shared.dead_letters.submit(&letter, Waiter::Input(self), &env.shared);
        None
    }
}

impl Collector {
    /// Where the input's record came from, if its spout reads files or Kafka.
    pub fn origin(&self) -> Option<Origin> {
        self.env.shared.origins.find(self.outlet.origin())
    }

    /// Fails a held or deferred tuple, and records why. With [dead letters](crate::BoltDeclarer::dead_letters), it
    /// becomes one instead.
    pub fn fail_with(&mut self, held: impl Into<Receipt>, error: impl Into<Error>) {
        let (receipt, cause) = (held.into(), format!("{:#}", error.into()));
        if receipt.kept.is_none() {
            self.report_error(anyhow!(self.env.with_origin(&cause, receipt.origin)));
        }
        self.fail_because(receipt, &cause);
    }

    /// Sets a held tuple aside as a [`BadRecord`].
    pub fn refuse(&mut self, held: Held, error: impl Into<Error>) {
        let (input, receipt) = held.into_parts();
        self.refuse_as(receipt, &input.tuple(), error.into());
    }

    /// As [`refuse`](Self::refuse), for a deferred tuple of which the bolt has only the values that it uses.
    #[doc(hidden)]
    pub fn refuse_as(&mut self, mut receipt: Receipt, values: &Tuple, error: Error) {
        let kept = receipt.kept.take();
        let input = kept.as_ref().map_or(*values, |kept| kept.input.tuple());
        self.set_aside(receipt, &input, &format!("{error:#}"));
    }

    /// As [`fail_with`](Self::fail_with), for an error that has been recorded.
    #[doc(hidden)]
    pub fn fail_because(&mut self, mut receipt: Receipt, cause: &str) {
        match receipt.kept.take() {
            Some(kept) if self.has_dead_letters => {
                return self.set_aside(receipt, &kept.input.tuple(), cause);
            }
            Some(kept) => self.report_error(self.env.with_input(cause, &kept.input.tuple(), receipt.origin)),
            None => {}
        }
        self.env.blame(receipt.origin);
        self.settle(receipt, Verdict::Fail);
    }

    /// Fails the tuple that was being processed at a crash. The crash may have had another cause, so it becomes a dead
    /// letter only the second time.
    #[doc(hidden)]
    pub fn fail_as_suspect(&mut self, mut receipt: Receipt, cause: &str) {
        let kept = receipt.kept.as_ref().filter(|_| self.has_dead_letters);
        if kept
            .is_some_and(|it| !self.env.failed_inputs().lock().suspect_again(fingerprint(&it.input.tuple())))
        {
            self.env.has_new_dead_letter.store(true, SeqCst);
            receipt.kept = None;
        }
        self.fail_because(receipt, cause);
    }

    /// Gives a tuple back through no fault of its own. Its spout hears that it was [lost](crate::Failure::Lost), and
    /// replays it without counting a retry.
    pub fn release(&mut self, held: impl Into<Receipt>) {
        self.settle(held.into(), Verdict::Release);
    }

    /// Keeps the error that `execute` is about to return from failing its input, which was deferred and is settled
    /// through its receipt.
    #[doc(hidden)]
    pub fn leave_input_to_receipt(&mut self) {
        self.is_input_left_to_receipt = true;
    }

    /// What this worker knows of the component's failed inputs.
    #[doc(hidden)]
    pub fn failed_inputs(&self) -> MutexGuard<'_, FailedInputs> {
        self.env.failed_inputs().lock()
    }

    /// Gives back one of several tuples, any of which may have caused a failure, to be tried alone when it comes again.
    #[doc(hidden)]
    pub fn release_to_isolate(&mut self, receipt: Receipt, fingerprint: u64, cause: &str) {
        if !receipt.is_tracked() && !self.env.shared.plan.is_checkpointed {
            return self.fail_because(receipt, cause);
        }
        self.env.has_new_dead_letter.fetch_or(self.has_dead_letters, SeqCst);
        self.failed_inputs().isolate(fingerprint);
        self.release(receipt);
    }

    /// Has errors show the values of deferred tuples, at the cost of a copy of each.
    #[doc(hidden)]
    pub fn keep_inputs(&mut self) {
        self.keeps_inputs = true;
    }

    /// Keeps a late tuple that no bolt reads, with the next checkpoint.
    #[doc(hidden)]
    pub fn keep_late(&mut self, input: &Tuple, cause: &str) {
        self.env.keep_with_checkpoint(Kind::Late, &self.env.dead_letter(input, cause, self.outlet.origin()));
    }

    /// Sets the current input aside if its error calls for that, and else returns the error with the input in it.
    #[cold]
    pub(crate) fn divert(&mut self, input: &Tuple, error: Error) -> Result<()> {
        if error.is::<Restart>() {
            return Err(error);
        }
        let cause = format!("{error:#}");
        if !self.has_dead_letters && !error.is::<BadRecord>() {
            self.env.blame(self.outlet.origin());
            return Err(self.env.with_input(&cause, input, self.outlet.origin()).into());
        }
        let receipt = self.defer();
        self.set_aside(receipt, input, &cause);
        Ok(())
    }

    /// Sets the current input aside again, if a rollback has undone its dead letter, and says whether it did.
    #[cold]
    pub(crate) fn divert_again(&mut self, input: &Tuple) -> bool {
        let Some(cause) = self.env.failed_inputs().lock().take_undone(fingerprint(input)) else {
            return false;
        };
        let receipt = self.defer();
        self.deliver_dead_letter(receipt, input, &cause);
        true
    }

    fn set_aside(&mut self, receipt: Receipt, input: &Tuple, cause: &str) {
        self.report_error(InputError {
            is_set_aside: true,
            ..self.env.with_input(cause, input, receipt.origin)
        });
        self.env.has_new_dead_letter.fetch_or(self.has_dead_letters, SeqCst);
        self.deliver_dead_letter(receipt, input, cause);
    }

    fn deliver_dead_letter(&mut self, mut receipt: Receipt, input: &Tuple, cause: &str) {
        receipt.kept = None;
        if self.has_dead_letters && self.env.shared.plan.is_checkpointed {
            self.uncommitted_letters.push((fingerprint(input), cause.to_owned()));
        }
        if self.has_dead_letters && self.env.component().has_dead_letter_reader {
            let error = self.env.with_origin(cause, receipt.origin);
            let emit = self.stream(DEAD_LETTER_STREAM).unanchored().anchored([&receipt]);
            // An input that is as large or as deep as a tuple can be does not fit into another.
            if emit.try_emit_alone(letter(input, &error)).is_ok() {
                return self.settle(receipt, Verdict::Progress);
            }
        }
        let shared = &self.env.shared;
        if let Some(root) = receipt.only_root().filter(|_| !self.has_dead_letters)
            && let spout = shared.plan.spouts[root.spout()]
            && shared.plan.component_of(spout).has_dead_letter_reader
        {
            let cause = format!("`{}` refused it: {cause}", self.env.component().id);
            shared.tell(shared.plan.executors[spout].worker, Control::Refused { root: root.0, cause });
            return self.settle_silently(receipt);
        }
        if let Some(receipt) = receipt.keep_in_store(input, cause) {
            self.settle(receipt, Verdict::Progress);
        }
    }
}
