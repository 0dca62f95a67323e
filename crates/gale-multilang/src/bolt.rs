//! A bolt that hands its tuples to a child.

use gale_engine::{Bolt, Collector, Result, Streams, Tuple};

use crate::Shell;

/// A bolt that runs as a child process. [`Shell::bolt`] makes one.
pub struct ShellBolt(Shell);

impl ShellBolt {
    pub(crate) fn new(shell: Shell) -> Self {
        Self(shell)
    }
}

impl Bolt for ShellBolt {
    fn declare(&self, streams: &mut Streams) {
        self.0.declare(streams);
    }

    fn execute(&mut self, _: &Tuple, _: &mut Collector) -> Result<()> {
        anyhow::bail!("{:?} cannot be run yet", self.0.argv)
    }
}
