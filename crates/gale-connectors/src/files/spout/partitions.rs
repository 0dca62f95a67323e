//! Tells the engine how each file stands, so that the watermark waits for those with lines to come.

use foldhash::HashMap;
use gale_engine::Partition;

use super::shelf::Shelf;
use super::task::Out;

pub struct Partitions {
    follows: bool,
    /// Whether each file that the engine knows had more to read, when it was last told.
    told: HashMap<u64, bool>,
    /// The file whose lines are being emitted.
    reading: Option<u64>,
}

impl Partitions {
    pub fn new(follows: bool) -> Self {
        Self { follows, told: HashMap::default(), reading: None }
    }

    /// After a look at all the files. New ones come first, or the watermark could pass their lines.
    pub fn update_all(&mut self, shelf: &Shelf, out: &mut Out) {
        let (behind, others): (Vec<u64>, Vec<u64>) =
            shelf.sources.keys().chain(self.told.keys()).partition(|&&number| shelf.is_behind(number));
        for number in behind.into_iter().chain(others) {
            self.update(number, shelf, out);
        }
    }

    /// Between blocks: the file of the next one, if there is one.
    pub fn turn_to(&mut self, next: Option<u64>, shelf: &Shelf, out: &mut Out) {
        let previous = std::mem::replace(&mut self.reading, next);
        if let Some(next) = next {
            self.told.remove(&next);
            out.partition(next, Partition::Reading);
        }
        if let Some(previous) = previous {
            self.update(previous, shelf, out);
        }
    }

    fn update(&mut self, number: u64, shelf: &Shelf, out: &mut Out) {
        if self.reading == Some(number) {
            return;
        }
        let is_behind = shelf.is_behind(number);
        if !shelf.sources.contains_key(&number) || !(is_behind || self.follows) {
            self.told.remove(&number);
            out.partition(number, Partition::Ended);
        } else if self.told.insert(number, is_behind) != Some(is_behind) {
            out.partition(number, if is_behind { Partition::Behind } else { Partition::CaughtUp });
        }
    }
}
