//! A join by interval. A tuple is paired as it arrives. Each key has one timer, for when its earliest tuple can have no
//! more partners.

use anyhow::Result;
use gale_engine::{Clock, Key, Timer};
use gale_model::value::Row;

use super::buffer::{Buffer, Buffers};
use super::select::Output;
use super::{Side, can_match};

/// By side, how many milliseconds after a tuple its partner may be.
#[derive(Clone, Copy)]
pub struct IntervalJoin(pub [i64; 2]);

impl IntervalJoin {
    /// The time from which a tuple can have no more partners, and is removed.
    #[inline]
    fn due(self, side: Side, time: i64) -> i64 {
        time + self.0[side as usize] + 1
    }

    /// Pairs a tuple with those that are there, and stores it.
    #[inline]
    pub fn arrive(
        self,
        (side, time, row): (Side, i64, Row),
        (key, clock): (&Key, Clock),
        buffers: &mut Buffers,
        output: &mut Output,
    ) -> Result<()> {
        let (mut buffer, due) = (buffers.of(key), self.due(side, time));
        if buffer.timer().is_none_or(|timer| due < timer) {
            if let Some(later) = buffer.timer().replace(due) {
                output.out.cancel_timer(key, clock, later);
            }
            output.out.set_timer(key, clock, due);
        }
        let (mut is_paired, other) = (false, side.other());
        if can_match(key.values()) {
            let times = time - self.0[other as usize]..=time + self.0[side as usize];
            for (partner_time, partner) in buffer.during(other, times.clone()) {
                output.emit(side.order(row, partner), &[time.max(partner_time)])?;
                is_paired = true;
            }
            if is_paired && output.keeps[other as usize] {
                buffer.pair_off(other, times);
            }
        }
        buffer.insert(side, time, row, output.keeps[side as usize] && !is_paired);
        Ok(())
    }

    /// Removes a key's tuples that are due, and emits those that found no partner.
    #[inline]
    pub fn settle(self, timer: &Timer, buffers: &mut Buffers, output: &mut Output) -> Result<()> {
        let mut buffer = buffers.of(&timer.key);
        let mut next = self.settle_at(timer.time, &mut buffer, output)?;
        // A timer that is set at the end of input would never fire, so settle every tuple now.
        while let Some(due) = next.filter(|_| output.out.watermark() == i64::MAX) {
            next = self.settle_at(due, &mut buffer, output)?;
        }
        *buffer.timer() = next;
        match next {
            Some(due) => output.out.set_timer(&timer.key, timer.clock, due),
            None => buffers.remove(&timer.key),
        }
        Ok(())
    }

    /// Says when the key is next due, if it has tuples left.
    #[inline]
    fn settle_at(self, now: i64, buffer: &mut Buffer, output: &mut Output) -> Result<Option<i64>> {
        for side in Side::BOTH {
            while let Some((time, row, is_alone)) = buffer.pop(side, now - 1 - self.0[side as usize]) {
                if is_alone {
                    output.emit(side.order(row.as_row(), Row::default()), &[time])?;
                }
            }
        }
        Ok(Side::BOTH.into_iter().filter_map(|side| Some(self.due(side, buffer.earliest(side)?))).min())
    }
}
