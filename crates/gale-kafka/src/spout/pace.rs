//! Tells the engine how each partition is getting on, so that one that lags holds the watermark and an idle one
//! does not.

use gale_engine::{Partition, SpoutCollector};

use super::RecordId;
use super::lanes::Lanes;

/// Stands for the partitions that the task has yet to find or to start on. No lane has this number.
const UNSTARTED: u64 = 1 << 32;

type Out = SpoutCollector<RecordId>;

pub struct Pace {
    /// The lane to which the engine puts down what is emitted.
    reading: Option<usize>,
    has_every_start: bool,
}

impl Pace {
    pub fn new(out: &mut Out) -> Self {
        out.partition(UNSTARTED, Partition::Behind);
        Self { reading: None, has_every_start: false }
    }

    #[inline]
    pub fn before_emit(&mut self, lane: usize, out: &mut Out) {
        if self.reading.replace(lane) != Some(lane) {
            out.partition(lane as u64, Partition::Reading);
        }
    }

    #[inline]
    pub fn tell_changes(&mut self, lanes: &mut Lanes, out: &mut Out) {
        while let Some((lane, pace)) = lanes.next_change() {
            self.reading = None;
            out.partition(lane as u64, pace);
        }
    }

    pub fn tell_starts(&mut self, has_every_start: bool, out: &mut Out) {
        if std::mem::replace(&mut self.has_every_start, has_every_start) != has_every_start {
            out.partition(UNSTARTED, if has_every_start { Partition::Ended } else { Partition::Behind });
        }
    }
}
