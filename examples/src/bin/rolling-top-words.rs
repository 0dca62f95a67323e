//! Ranks the words of a sliding window. The topology is in `../top_words.rs`.

use std::time::Duration;

use clap::Parser;
use gale::connectors::files::FileSource;
use gale::prelude::*;
use gale::windows::{Window, parse_duration};

/// Finds the most frequent words of the last minute, every ten seconds.
#[derive(Parser)]
struct Arguments {
    /// Files of lines such as `2030-01-31T12:00:00Z the wind is rising`.
    #[arg(required = true)]
    files: Vec<String>,
    /// The directory for the folders `top`, `late` and `rejected`.
    #[arg(long)]
    out: String,
    /// Wait for more lines.
    #[arg(long)]
    follow: bool,
    /// How much time each ranking covers.
    #[arg(long, default_value = "1m", value_parser = parse_duration)]
    length: Duration,
    /// The time from one ranking to the next.
    #[arg(long, default_value = "10s", value_parser = parse_duration)]
    slide: Duration,
    /// How many words each ranking has.
    #[arg(long, default_value_t = 5)]
    top: usize,
}

fn main() -> Result<()> {
    let Arguments { files, out, follow, length, slide, top } = Arguments::parse();
    let source = FileSource { follow, ..FileSource::new(files) };
    gale::run(gale_examples::rolling_top_words(source, Window::sliding(length, slide), top, &out))
}
