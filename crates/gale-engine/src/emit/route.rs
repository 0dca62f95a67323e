//! Groupings: which of a subscriber's tasks get a tuple.

use std::time::{Duration, Instant};

use gale_model::assignment::TaskId;
use gale_model::graph::Grouping;
use gale_model::value::{Encoded, key_owner};

use crate::flow::output::Output;
use crate::plan::Subscription;
use crate::{CustomGrouping, Result, StreamId, Tuple};

/// Shuffle keeps strict turns, and so is exactly even, until its sender has waited this long in all.
const PATIENCE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub struct Target {
    pub task: TaskId,
    pub lane: u16,
    /// The task's place in its executor.
    pub place: u16,
}

/// One subscription, as one sender serves it.
pub struct Route {
    /// In order of task id.
    pub targets: Vec<Target>,
    pub choice: Choice,
}

pub enum Choice {
    Shuffle {
        next: usize,
    },
    Fields {
        key: Vec<usize>,
    },
    PartialKey {
        key: Vec<usize>,
        sent: Vec<u64>,
    },
    /// Every target; a global grouping has just one.
    All,
    Direct,
    Custom {
        grouping: Box<dyn CustomGrouping>,
        tasks: Vec<TaskId>,
        picked: Vec<TaskId>,
    },
}

impl Route {
    pub fn new(subscription: &Subscription, output: &Output) -> Self {
        let (plan, sender) = (&output.shared.plan, output.sender.id.executor);
        let reader = &plan.components[subscription.reader];
        let schema = &plan.component_of(sender).streams[subscription.stream];
        let only_local = subscription.grouping == Grouping::LocalOrShuffle
            && reader.executors.clone().any(|executor| plan.is_local(executor));
        let mut targets = Vec::new();
        for executor in reader.executors.clone().filter(|&executor| !only_local || plan.is_local(executor)) {
            let lane = output.sender.channels.partition_point(|channel| channel.to < executor) as u16;
            let tasks = plan.executors[executor].tasks.clone();
            targets.extend(tasks.zip(0..).map(|(task, place)| Target { task, lane, place }));
        }
        let choice = match &subscription.grouping {
            // Senders start at different targets, so that a few tuples from each are still spread.
            Grouping::Shuffle | Grouping::LocalOrShuffle | Grouping::None => {
                Choice::Shuffle { next: sender % targets.len() }
            }
            Grouping::Fields(key) => Choice::Fields { key: schema.positions(key) },
            Grouping::PartialKey(key) => {
                Choice::PartialKey { key: schema.positions(key), sent: vec![0; targets.len()] }
            }
            Grouping::All => Choice::All,
            Grouping::Global => {
                targets.truncate(1);
                Choice::All
            }
            Grouping::Direct => Choice::Direct,
            Grouping::Custom if reader.is_foreign => Choice::Direct,
            Grouping::Custom => {
                let key = (reader.id.clone(), StreamId::from((&schema.component, &schema.stream)));
                let grouping = output.shared.code.groupings[&key]();
                Choice::Custom { grouping, tasks: reader.tasks.clone().collect(), picked: Vec::new() }
            }
        };
        Self { targets, choice }
    }

    /// Pushes the tasks that get a copy.
    #[inline]
    pub fn choose(
        &mut self,
        tuple: &Tuple,
        direct: Option<TaskId>,
        output: &mut Output,
        chosen: &mut Vec<TaskId>,
    ) -> Result<()> {
        let targets = &self.targets[..];
        match &mut self.choice {
            Choice::Shuffle { next } => chosen.push(shuffle(targets, next, output).task),
            Choice::Fields { key } => chosen.push(by_key(targets, key, tuple.row).task),
            Choice::PartialKey { key, sent } => {
                chosen.push(targets[less_used(tuple.row.key_hash(key), sent)].task)
            }
            Choice::All => chosen.extend(targets.iter().map(|target| target.task)),
            Choice::Direct => chosen.extend(direct.filter(|&task| self.find(task).is_some())),
            Choice::Custom { grouping, tasks, picked } => {
                picked.clear();
                grouping.choose(tuple, tasks, picked)?;
                chosen.append(picked);
            }
        }
        Ok(())
    }

    #[inline]
    pub fn find(&self, task: TaskId) -> Option<Target> {
        // Only a local-or-shuffle grouping leaves gaps.
        let guess = self.targets.get(task.checked_sub(self.targets[0].task)? as usize);
        let search = || self.targets.get(self.targets.partition_point(|target| target.task < task));
        guess
            .filter(|target| target.task == task)
            .or_else(search)
            .filter(|target| target.task == task)
            .copied()
    }

    /// Whether the next tuple might find its target without credit.
    pub fn is_starved(&self, output: &Output) -> bool {
        let mut credits = self.targets.iter().map(|target| output.has_credit(target.lane.into()));
        match self.choice {
            Choice::Shuffle { .. } if patience_left(output).is_none() => {
                !credits.any(|has_credit| has_credit)
            }
            _ => !credits.all(|has_credit| has_credit),
        }
    }
}

/// How much longer shuffle waits for the target whose turn it is; `None` once it steers.
pub fn patience_left(output: &Output) -> Option<Duration> {
    if !output.shared.plan.settings.load_aware {
        return Some(PATIENCE);
    }
    PATIENCE.checked_sub(output.waited).filter(|left| !left.is_zero())
}

#[inline(always)]
pub fn shuffle(targets: &[Target], next: &mut usize, output: &mut Output) -> Target {
    let mut turn = *next;
    if !output.has_credit(targets[turn].lane.into()) {
        turn = steer(targets, turn, output);
    }
    *next = if turn + 1 == targets.len() { 0 } else { turn + 1 };
    targets[turn]
}

/// A shuffle for components whose tuples cost less within a worker. It never waits: it takes turns among the local
/// targets that have credit, and then among all that have.
#[inline]
pub fn shuffle_nearby(targets: &[Target], next: &mut usize, output: &Output) -> Target {
    let in_turn = || (*next..targets.len()).chain(0..*next);
    let has_credit = |index: &usize| output.has_credit(targets[*index].lane.into());
    let steered = || {
        let local = in_turn().filter(|&index| output.is_local(targets[index].lane.into())).find(has_credit);
        local.or_else(|| in_turn().find(has_credit))
    };
    let turn = output.shared.plan.settings.load_aware.then(steered).flatten().unwrap_or(*next);
    *next = if turn + 1 == targets.len() { 0 } else { turn + 1 };
    targets[turn]
}

/// Picks a target when the one whose turn it is has no credit.
#[cold]
fn steer(targets: &[Target], turn: usize, output: &mut Output) -> usize {
    let lane = |index: usize| usize::from(targets[index].lane);
    while let Some(left) = patience_left(output) {
        if !output.admits(lane(turn)) {
            output.wait_for_credit(Some(Instant::now() + left), |output| output.admits(lane(turn)));
        }
        if output.admits(lane(turn)) || output.incarnation.is_void() {
            return turn;
        }
    }
    let in_turn = || (turn..targets.len()).chain(0..turn);
    let any_admits = |output: &Output| in_turn().any(|index| output.admits(lane(index)));
    if !any_admits(output) {
        output.wait_for_credit(None, any_admits);
    }
    let least_overdrawn = || in_turn().max_by_key(|&index| output.credit(lane(index)));
    in_turn().find(|&index| output.has_credit(lane(index))).or_else(least_overdrawn).unwrap_or(turn)
}

#[inline(always)]
pub fn by_key(targets: &[Target], key: &[usize], row: impl Encoded) -> Target {
    targets[key_owner(row.key_hash(key), targets.len())]
}

/// The less used of a key's two candidates.
#[inline]
fn less_used(hash: u64, sent: &mut [u64]) -> usize {
    let first = key_owner(hash, sent.len());
    let distance = 1 + ((u64::from(hash as u32) * (sent.len() as u64 - 1)) >> 32) as usize;
    let second = (first + distance) % sent.len();
    let chosen = if sent[second] < sent[first] { second } else { first };
    sent[chosen] += 1;
    chosen
}
