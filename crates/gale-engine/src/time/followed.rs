//! The watermark of an executor that follows those of its senders.

use foldhash::HashMap;

use super::Watermark;
use crate::plan::ExecutorId;

pub struct InputWatermarks {
    senders: HashMap<ExecutorId, Watermark>,
    lag: i64,
    own: Watermark,
}

impl InputWatermarks {
    pub fn new(senders: impl Iterator<Item = ExecutorId>, lag: i64, restored: Option<i64>) -> Self {
        let own = Watermark { time: restored.unwrap_or(i64::MIN), is_idle: false };
        Self { senders: senders.map(|sender| (sender, Watermark::NONE)).collect(), lag, own }
    }

    /// It never goes back, and never reaches `i64::MAX`, which stands for the end of input.
    pub fn own(&self) -> Watermark {
        self.own
    }

    /// Says whether its own has changed.
    pub fn hear(&mut self, from: ExecutorId, watermark: Watermark) -> bool {
        let Some(known) = self.senders.get_mut(&from) else { return false };
        *known = watermark;
        let Watermark { time, is_idle } = Watermark::of_all(self.senders.values().copied());
        let own =
            Watermark { time: time.saturating_sub(self.lag).clamp(self.own.time, i64::MAX - 1), is_idle };
        std::mem::replace(&mut self.own, own) != own
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slowest_sender_that_is_not_idle_decides() {
        let mut followed = InputWatermarks::new(0..2, 5, None);
        let steps =
            [(0, 100, false), (1, 20, false), (1, 20, true), (1, 30, false), (1, 200, true), (0, 100, true)];
        let times = steps.map(|(from, time, is_idle)| {
            followed.hear(from, Watermark { time, is_idle });
            followed.own().time
        });
        assert_eq!(times, [i64::MIN, 15, 95, 95, 95, 195]);
    }
}
