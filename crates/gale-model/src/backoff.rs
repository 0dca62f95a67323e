//! Pauses that grow while something keeps failing.

use std::time::Duration;

/// A pause that doubles with each use, up to a ceiling.
#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
    steps: u32,
}

impl Backoff {
    /// Pauses from `first` up to `longest`.
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, steps: 0 }
    }

    /// The pause that follows so many others, for a caller that counts them itself.
    pub fn after(&self, pauses: u32) -> Duration {
        self.first.saturating_mul(2u32.saturating_pow(pauses)).min(self.longest)
    }

    /// The next pause.
    pub fn step(&mut self) -> Duration {
        let pause = self.after(self.steps);
        self.steps = self.steps.saturating_add(1);
        pause
    }

    /// Starts again from the first pause.
    pub fn reset(&mut self) {
        self.steps = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_the_ceiling_and_stay_there() {
        let mut pauses = Backoff::new(Duration::from_secs(1), Duration::from_secs(5));
        assert_eq!([(); 5].map(|()| pauses.step().as_secs()), [1, 2, 4, 5, 5]);
        assert_eq!(pauses.after(u32::MAX).as_secs(), 5);
        pauses.reset();
        assert_eq!(pauses.step().as_secs(), 1);
    }
}
