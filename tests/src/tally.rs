//! What became of each number of the `numbers` topology, in files that outlive its workers.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::wait_until;

/// The number had arrived when it was acked.
pub const ACKED_RIGHTLY: u8 = 1;
/// It had not.
pub const ACKED_EARLY: u8 = 2;

/// A file with one byte for each number.
pub struct Marks(File);

impl Marks {
    /// A number's byte, which is 0 until it is set.
    pub fn get(&self, n: u64) -> u8 {
        let mut byte = [0];
        self.0.read_at(&mut byte, n).unwrap();
        byte[0]
    }

    /// Sets a number's byte.
    pub fn set(&self, n: u64, byte: u8) {
        self.0.write_all_at(&[byte], n).unwrap();
    }

    /// One more than the highest number that was set.
    pub fn count(&self) -> u64 {
        self.0.metadata().unwrap().len()
    }

    fn first(&self, count: u64) -> Vec<u8> {
        let mut bytes = vec![0; count.min(self.count()) as usize];
        self.0.read_exact_at(&mut bytes, 0).unwrap();
        bytes.resize(count as usize, 0);
        bytes
    }
}

/// The three files of one run.
pub struct Tally {
    /// Whether the spout has emitted it.
    pub sent: Marks,
    /// How often it has reached the sink.
    pub arrived: Marks,
    /// How it was acked.
    pub acked: Marks,
}

/// What went wrong in a run that has ended.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Audit {
    /// Numbers that were sent and never arrived.
    pub lost: usize,
    /// Numbers that were acked before they had arrived.
    pub acked_early: usize,
    /// Numbers that arrived more than once, which only a fault excuses.
    pub doubled: usize,
}

impl Tally {
    /// Opens or creates the files in a folder.
    pub fn open(folder: &Path) -> Self {
        let open = |name| {
            File::options().read(true).write(true).create(true).truncate(false).open(folder.join(name))
        };
        let [sent, arrived, acked] = ["sent", "arrived", "acked"].map(|name| Marks(open(name).unwrap()));
        Self { sent, arrived, acked }
    }

    /// Waits until every number that has been sent so far, and some more, are acked.
    #[track_caller]
    pub fn wait_for_progress(&self) {
        let goal = self.sent.count() + 20;
        wait_until("numbers to be acked", || !self.acked.first(goal).contains(&0));
    }

    /// Counts what went wrong.
    pub fn audit(&self) -> Audit {
        let sent = self.sent.count();
        assert!(sent > 0, "nothing was sent");
        let count =
            |marks: &Marks, wrong: fn(&u8) -> bool| marks.first(sent).into_iter().filter(wrong).count();
        Audit {
            lost: count(&self.arrived, |&times| times == 0),
            acked_early: count(&self.acked, |&how| how == ACKED_EARLY),
            doubled: count(&self.arrived, |&times| times > 1),
        }
    }
}
