//! The first step of a word count.

use gale_engine::{BadRecord, Bolt, Collector, Result, Streams, Tuple};

/// Emits each different word of the first field, with how often it is there.
pub struct SplitWords;

impl Bolt for SplitWords {
    fn declare(&self, streams: &mut Streams) {
        streams.stateless().declare(["word", "count"]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        if input.is_tick() {
            return Ok(());
        }
        let mut words = Vec::from_iter(
            input.get::<Option<&str>>(0).map_err(BadRecord::because)?.unwrap_or_default().split_whitespace(),
        );
        words.sort_unstable();
        words.chunk_by(PartialEq::eq).for_each(|same| out.emit((same[0], same.len())));
        Ok(())
    }
}
