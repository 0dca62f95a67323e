//! A spout that takes its tuples from a child.

use gale_engine::{Result, Spout, SpoutCollector, Streams};

use crate::Shell;

/// A spout that runs as a child process. [`Shell::spout`] makes one.
pub struct ShellSpout(Shell);

impl ShellSpout {
    pub(crate) fn new(shell: Shell) -> Self {
        Self(shell)
    }
}

impl Spout for ShellSpout {
    type Id = ();

    fn declare(&self, streams: &mut Streams) {
        self.0.declare(streams);
    }

    fn next_tuple(&mut self, _: &mut SpoutCollector<()>) -> Result<()> {
        anyhow::bail!("{:?} cannot be run yet", self.0.argv)
    }
}
