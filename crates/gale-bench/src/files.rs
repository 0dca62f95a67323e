//! Writes JSON Lines, and syncs each batch to the disk.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use gale::connectors::files::{FileFormat, FileSink};

use crate::events::{Checklist, Events};
use crate::pass::{Pass, Stopwatch};
use crate::{Case, topology};

pub struct Folder(PathBuf);

impl Folder {
    pub fn create(parent: &str, name: &str) -> Result<Self> {
        let path = Path::new(parent).join(name);
        fs::create_dir(&path)?;
        Ok(Self(path))
    }
}

impl Case for Folder {
    fn by_gale(&self, events: &'static Events) -> Result<Pass> {
        let sink = FileSink { format: FileFormat::JsonLines, ..FileSink::new(self.0.to_string_lossy()) };
        topology::write(events, move || sink.bolt())
    }

    fn by_hand(&self, events: &Events) -> Result<Pass> {
        let (mut file, mut lines) = (File::create_new(self.0.join("events.jsonl"))?, Vec::new());
        let watch = Stopwatch::start()?;
        for batch in events.batches() {
            lines.clear();
            for event in batch {
                serde_json::to_writer(&mut lines, &event)?;
                lines.push(b'\n');
            }
            file.write_all(&lines)?;
            file.sync_data()?;
        }
        watch.stop(events.len())
    }

    fn verify(&self, events: &Events) -> Result<()> {
        let mut list = Checklist::new(events);
        for entry in fs::read_dir(&self.0)? {
            for line in fs::read_to_string(entry?.path())?.lines() {
                list.tick(serde_json::from_str(line)?)?;
            }
        }
        fs::remove_dir_all(&self.0)?;
        list.finish()
    }
}
