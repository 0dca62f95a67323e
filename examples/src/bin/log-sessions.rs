//! Finds the sessions in an access log. The topology is in `../sessions.rs`.

use std::time::Duration;

use clap::Parser;
use gale::connectors::files::FileSource;
use gale::prelude::*;
use gale::windows::parse_duration;

/// Groups a web server's requests into sessions, by address and user agent.
#[derive(Parser)]
struct Arguments {
    /// Access logs in the Common or Combined Log Format.
    #[arg(required = true)]
    files: Vec<String>,
    /// The directory for the folders `sessions`, `late` and `rejected`.
    #[arg(long)]
    out: String,
    /// Wait for more lines.
    #[arg(long)]
    follow: bool,
    /// A session ends after so long without a request.
    #[arg(long, default_value = "30m", value_parser = parse_duration)]
    gap: Duration,
}

fn main() -> Result<()> {
    let Arguments { files, out, follow, gap } = Arguments::parse();
    gale::run(gale_examples::log_sessions(FileSource { follow, ..FileSource::new(files) }, gap, &out))
}
