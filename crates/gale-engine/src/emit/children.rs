//! The time of a bolt whose tuples a child process executes, while its own calls only hand them over.

use std::time::{Duration, Instant};

use gale_proto::figures::Additive;
use gale_proto::v1::Mean;

use crate::Collector;

/// What is known of the children of one executor's tasks.
#[derive(Default)]
pub struct Children {
    /// By the task's place: when its child began its present tuple, and how long the executor had been blocked by then.
    working: Vec<Option<(Instant, Duration)>>,
    /// The stream of the latest tuple, by its position among the inputs. The child's time counts there.
    input: usize,
}

impl Children {
    pub fn exist(&self) -> bool {
        !self.working.is_empty()
    }
}

impl Collector {
    /// Says how many more tuples the task's child has executed, and whether it has others to execute. From the first
    /// call on, the child's time is shown in place of that of `execute`.
    #[doc(hidden)]
    pub fn note_child_progress(&mut self, executed: u64, is_working: bool) {
        let (place, now, blocked) = (self.place(), Instant::now(), self.outlet.output().waited);
        let Children { working, input } = &mut self.children;
        working.resize(self.env.tasks().len(), None);
        *input = self.input.map_or(*input, |current| current as usize);
        if executed == 0 && working[place].is_some() == is_working {
            return;
        }
        if let Some((since, blocked_before)) = working[place].filter(|_| executed > 0) {
            let each = (now - since).saturating_sub(blocked - blocked_before).as_secs_f64() / executed as f64;
            let tally = self.outlet.tally();
            tally.latencies.push((each, executed));
            tally
                .inputs
                .get_mut(*input)
                .into_iter()
                .for_each(|it| it.execute.add(&Some(Mean::of(each, executed))));
        }
        working[place] = is_working.then_some((now, blocked));
        let longest = working.iter().flatten().map(|&(since, _)| since).min();
        self.outlet.output().sender.activity.set_child_since(longest);
    }
}
