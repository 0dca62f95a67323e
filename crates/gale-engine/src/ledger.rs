//! A spout's open tuple trees.
//!
//! Every copy of a tuple gets a random edge id, which is reported twice: with the ack of its parent, or by
//! the spout, and with its own ack. The ledger keeps the XOR of all reports for each tree. That is zero
//! only when every edge has been seen twice, in whatever order the reports came.
//!
//! Time is counted in epochs of a sixteenth of the message timeout, so no tuple needs a clock read.

use crate::flow::record::{Ack, Root, Verdict};
use crate::metrics::sampler::Timer;

pub const EPOCHS_PER_TIMEOUT: u32 = 16;
const FIRST_SLOTS: usize = 64;
/// With checkpoints nothing times out, and a tree's epoch says where it stands to the latest barrier instead.
const BEFORE_BARRIER: Option<u32> = Some(0);
const BEING_EMITTED: Option<u32> = Some(1);

/// What the spout needs back when a tree is settled.
pub struct Tree<Id> {
    pub id: Id,
    /// The emitting task's place in its executor, and how often it had restarted.
    pub task: u16,
    pub life: u16,
    /// The size of the spout's tuple.
    pub bytes: u32,
    /// Its stream's position, and the clock for its complete latency.
    pub stream: u16,
    pub timer: Timer,
}

impl<Id> Tree<Id> {
    /// A tree of an executor's first task, before any restart, on no stream.
    #[inline(always)]
    pub fn new(id: Id, bytes: usize) -> Self {
        Self { id, task: 0, life: 0, bytes: bytes as u32, stream: u16::MAX, timer: Timer::default() }
    }
}

/// How a tree ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Every tuple in it was acked.
    Acked,
    /// One failed, timed out or may have been lost.
    Failed,
}

/// When a spout has enough trees open.
#[derive(Clone, Copy)]
pub enum PendingLimit {
    Trees(usize),
    /// Credit already keeps queues short, so this only bounds what bolts may hold.
    Memory(usize),
}

impl PendingLimit {
    #[inline]
    pub fn allows<Id>(self, ledger: &Ledger<Id>) -> bool {
        match self {
            Self::Trees(trees) => ledger.open_trees() < trees,
            Self::Memory(bytes) => ledger.memory() < bytes,
        }
    }
}

struct Entry<Id> {
    root: Root,
    edges: u64,
    /// When the timeout started. `None` until the next look at the clock, because the epoch in which the
    /// tree was opened may be long past by then.
    epoch: Option<u32>,
    tree: Tree<Id>,
}

/// A root's low bits are its slot, and roots whose slot is taken are skipped, so a lookup is one probe.
pub struct Ledger<Id> {
    slots: Vec<Option<Entry<Id>>>,
    next: Root,
    open: usize,
    bytes: usize,
}

impl<Id> Ledger<Id> {
    pub fn new(first: Root) -> Self {
        Self { slots: empty_slots(FIRST_SLOTS), next: first, open: 0, bytes: 0 }
    }

    #[inline]
    pub fn open_trees(&self) -> usize {
        self.open
    }

    /// Roughly what the open trees cost, here and in a spout that keeps its tuples for replay.
    #[inline]
    pub fn memory(&self) -> usize {
        self.bytes + self.open * 2 * size_of::<Entry<Id>>()
    }

    #[inline]
    fn slot(&mut self, root: Root) -> &mut Option<Entry<Id>> {
        let mask = self.slots.len() - 1;
        &mut self.slots[root.0 as usize & mask]
    }

    /// An unused root, to be passed to [`open`](Self::open) before another is reserved.
    #[inline]
    pub fn reserve(&mut self) -> Root {
        // Trees settle roughly in order, so the free slots lie together and a fuller table costs little.
        if self.open * 8 >= self.slots.len() * 7 {
            self.grow();
        }
        loop {
            let root = self.next;
            self.next = root.successor();
            if self.slot(root).is_none() {
                return root;
            }
        }
    }

    #[inline]
    pub fn open(&mut self, root: Root, edges: u64, tree: Tree<Id>) {
        self.open += 1;
        self.bytes += tree.bytes as usize;
        *self.slot(root) = Some(Entry { root, edges, epoch: None, tree });
    }

    #[cold]
    fn grow(&mut self) {
        let slots = empty_slots(self.slots.len() * 2);
        for entry in std::mem::replace(&mut self.slots, slots).into_iter().flatten() {
            let root = entry.root;
            *self.slot(root) = Some(entry);
        }
    }

    /// Applies a report, and returns the tree if that settles it. Reports for settled trees are ignored.
    #[inline]
    pub fn apply(&mut self, ack: Ack) -> Option<(Tree<Id>, Outcome)> {
        let slot = self.slot(ack.root);
        let entry = slot.as_mut().filter(|entry| entry.root == ack.root)?;
        entry.edges ^= ack.edges;
        let outcome = match ack.verdict {
            Verdict::Progress if entry.edges == 0 => Outcome::Acked,
            Verdict::Progress => return None,
            Verdict::Fail | Verdict::Release => Outcome::Failed,
            Verdict::ResetTimeout => {
                entry.epoch = None;
                return None;
            }
        };
        let tree = slot.take()?.tree;
        self.open -= 1;
        self.bytes -= tree.bytes as usize;
        Some((tree, outcome))
    }

    /// Call it as each epoch begins. Fails the trees that are over the timeout plus `grace` epochs old.
    pub fn expire(&mut self, epoch: u32, grace: u32, fail: impl FnMut(Tree<Id>)) {
        let is_late = |entry: &mut Entry<Id>| {
            epoch.wrapping_sub(*entry.epoch.get_or_insert(epoch)) > EPOCHS_PER_TIMEOUT.saturating_add(grace)
        };
        self.remove_where(is_late, fail);
    }

    /// Keeps a tree out of checkpoints until its timeout is reset.
    pub fn postpone(&mut self, root: Root) {
        self.slot(root).iter_mut().for_each(|entry| entry.epoch = BEING_EMITTED);
    }

    /// Marks the open trees as coming before the barrier that is about to be sent.
    pub fn seal(&mut self) {
        self.slots.iter_mut().flatten().for_each(|entry| entry.epoch = entry.epoch.or(BEFORE_BARRIER));
    }

    /// Takes out the trees before the latest barrier.
    pub fn remove_sealed(&mut self, ack: impl FnMut(Tree<Id>)) {
        self.remove_where(|entry| entry.epoch == BEFORE_BARRIER, ack);
    }

    pub fn fail_all(&mut self, fail: impl FnMut(Tree<Id>)) {
        self.remove_where(|_| true, fail);
    }

    /// Removes oldest first, so that replays keep their order.
    fn remove_where(
        &mut self,
        doomed: impl FnMut(&mut Entry<Id>) -> bool + Copy,
        fail: impl FnMut(Tree<Id>),
    ) {
        if self.open == 0 {
            return;
        }
        let mut removed: Vec<_> = self.slots.iter_mut().filter_map(|slot| slot.take_if(doomed)).collect();
        removed.sort_unstable_by_key(|entry| entry.root);
        self.open -= removed.len();
        self.bytes -= removed.iter().map(|entry| entry.tree.bytes as usize).sum::<usize>();
        removed.into_iter().map(|entry| entry.tree).for_each(fail);
    }
}

fn empty_slots<T>(count: usize) -> Vec<Option<T>> {
    std::iter::repeat_with(|| None).take(count).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(ledger: &mut Ledger<usize>, id: usize, edges: u64) -> Root {
        let root = ledger.reserve();
        ledger.open(root, edges, Tree::new(id, 10));
        root
    }

    fn expired(ledger: &mut Ledger<usize>, epoch: u32, grace: u32) -> Vec<usize> {
        let mut ids = Vec::new();
        ledger.expire(epoch, grace, |tree| ids.push(tree.id));
        ids
    }

    #[test]
    fn a_tree_is_acked_by_its_last_report_whatever_the_order() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut ledger = Ledger::new(Root::new(3, false, Root::SEQUENCE_MASK - 20));
            let (mut reports, mut unreported) = (Vec::new(), Vec::new());
            for id in 0..200 {
                let mut tuples = vec![random.u64(..)];
                let root = open(&mut ledger, id, tuples[0]);
                for _ in 0..random.usize(..8) {
                    let (parent, edge) = (random.usize(..tuples.len()), random.u64(..));
                    tuples[parent] ^= edge;
                    tuples.push(edge);
                }
                unreported.push(tuples.len());
                reports.extend(
                    tuples.iter().map(|&edges| (id, Ack { verdict: Verdict::Progress, root, edges })),
                );
            }
            random.shuffle(&mut reports);
            for (id, ack) in reports {
                unreported[id] -= 1;
                let settled = ledger.apply(Ack::from_bytes(&ack.to_bytes()));
                let expected = (unreported[id] == 0).then_some((id, Outcome::Acked));
                assert_eq!(settled.map(|(tree, outcome)| (tree.id, outcome)), expected);
            }
            assert_eq!((ledger.open_trees(), ledger.memory()), (0, 0));
        }
    }

    #[test]
    fn a_tree_fails_once_and_late_reports_are_ignored() {
        let mut ledger = Ledger::new(Root(0));
        let root = open(&mut ledger, 7, 1);
        let mut apply = |verdict| ledger.apply(Ack { verdict, root, edges: 1 }).map(|(_, outcome)| outcome);
        assert_eq!(
            [Verdict::Fail, Verdict::Fail, Verdict::Progress].map(&mut apply),
            [Some(Outcome::Failed), None, None]
        );
    }

    #[test]
    fn timeouts_fire_within_a_quarter_more_than_the_setting() {
        let mut ledger = Ledger::new(Root(0));
        open(&mut ledger, 1, 1);
        let reset = open(&mut ledger, 2, 1);
        let mut fired = Vec::new();
        for epoch in 1..50 {
            if epoch == 11 {
                ledger.apply(Ack { verdict: Verdict::ResetTimeout, root: reset, edges: 0 });
            }
            fired.extend(expired(&mut ledger, epoch, 0).into_iter().map(|id| (id, epoch)));
        }
        // Opened during epoch 0, so 17 to 18 sixteenths of the timeout later; reset during epoch 10.
        assert_eq!(fired, [(1, 18), (2, 28)]);
    }

    #[test]
    fn grace_postpones_a_timeout() {
        let mut ledger = Ledger::new(Root(0));
        open(&mut ledger, 1, 1);
        let fired = [(0, 5), (21, 5), (22, 5)].map(|(epoch, grace)| expired(&mut ledger, epoch, grace));
        assert_eq!(fired, [vec![], vec![], vec![1]]);
    }

    /// STORM-2786: trees that are never finished must be forgotten.
    #[test]
    fn memory_levels_off_when_no_tree_finishes() {
        let mut ledger = Ledger::new(Root(0));
        for epoch in 0..10 * EPOCHS_PER_TIMEOUT {
            (0..100).for_each(|id| _ = open(&mut ledger, id, 1));
            expired(&mut ledger, epoch, 0);
        }
        assert_eq!((ledger.open_trees(), ledger.slots.len()), (1700, 4096));
    }
}
