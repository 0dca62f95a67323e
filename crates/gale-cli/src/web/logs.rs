//! `gale logs`.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Stdout};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Args;
use gale_cluster::client::{answer, list_topologies, request};
use gale_cluster::logs::{LogClient, LogListing, LogName, LogSource, MAX_CHUNK_BYTES};
use gale_cluster::server::host_and_port;
use gale_cluster::settings::credentials_file;
use gale_cluster::status_cause;
use gale_model::validate::listed;
use gale_proto::v1::{LogChunk, ReadLogRequest};

use super::printer::Printer;
use crate::settings::Settings;
use crate::show;

const READ_PERIOD: Duration = Duration::from_millis(200);
/// How often a follower looks for new workers, and for the topology's end.
const SURVEY_PERIOD: Duration = Duration::from_secs(2);
const FOLLOWED_LINES: usize = 10;
const BACKWARD_STEP_BYTES: u64 = 64 << 10;

#[derive(Args)]
pub struct Logs {
    /// A topology's name or id, even if it has ended, or the HOST:PORT of a nimbus or supervisor
    name: String,
    /// Go on printing new lines, until the topology ends
    #[arg(short, long)]
    follow: bool,
    /// Start this many lines before the end of each log [default: all lines, or 10 with --follow]
    #[arg(short = 'n', long, value_name = "COUNT")]
    lines: Option<usize>,
}

/// One worker's or daemon's log.
struct Log {
    source: LogSource,
    client: Option<LogClient>,
    label: String,
    /// The files that are still to be printed, with their sizes. The live one is first, and is printed last.
    files: Vec<(String, u64)>,
    /// How many lines to start with, until the place for that has been found.
    lines: Option<usize>,
    start: u64,
    mark: u32,
}

struct Session<'a> {
    settings: &'a Settings,
    credentials: Option<PathBuf>,
    /// The name that was given, and then the topology's id.
    name: String,
    /// By host and live file.
    logs: BTreeMap<(String, String), Log>,
    printer: Printer<BufWriter<Stdout>>,
    warned: HashSet<String>,
}

impl Logs {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let mut session = Session {
            settings,
            credentials: credentials_file(&settings.all)?,
            name: self.name,
            logs: BTreeMap::new(),
            printer: Printer::new(BufWriter::new(io::stdout()), io::stdout().is_terminal()),
            warned: HashSet::new(),
        };
        let mut goes_on =
            session.survey(self.lines.or(self.follow.then_some(FOLLOWED_LINES))).await? && self.follow;
        let mut surveyed = Instant::now();
        loop {
            match session.print_new_lines().await {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
                printed => printed.context("cannot print")?,
            }
            if !goes_on {
                let _ = session.printer.end_line();
                ensure!(self.follow || session.warned.is_empty(), "some of the logs are missing");
                return Ok(());
            }
            tokio::time::sleep(READ_PERIOD).await;
            if surveyed.elapsed() > SURVEY_PERIOD {
                match session.survey(None).await {
                    Ok(runs) => goes_on = runs,
                    Err(error) => session.warn(format!("{error:#}")),
                }
                surveyed = Instant::now();
            }
        }
    }
}

impl Session<'_> {
    fn warn(&mut self, problem: String) {
        if self.warned.insert(problem.clone()) {
            show::warn(problem);
        }
    }

    /// Takes up the logs that are new, and says whether their writers may write more.
    async fn survey(&mut self, lines: Option<usize>) -> Result<bool> {
        let mut nimbus = self.settings.leader().await?;
        let topologies = list_topologies(&mut nimbus).await?.topologies;
        let running = topologies.iter().find(|topology| [&topology.name, &topology.id].contains(&&self.name));
        let mut sources =
            LogSource::all(&mut nimbus).await.map_err(|status| anyhow::anyhow!(status_cause(&status)))?;
        // No topology's name has a colon.
        let is_daemon = self.name.contains(':');
        if is_daemon {
            let known = listed(sources.iter().map(|source| &source.address));
            sources.retain(|source| source.address == self.name);
            ensure!(!sources.is_empty(), "no daemon runs at {} (daemons: {known})", self.name);
        }
        let topology = if is_daemon { "" } else { running.map_or(&self.name, |topology| &topology.id) };
        let survey = LogListing::take(&sources, self.credentials.as_deref(), topology).await;
        let LogListing { files, problems } = answer(survey.map(tonic::Response::new))?;
        problems.into_iter().for_each(|problem| self.warn(problem));

        let mut files = Vec::from_iter(
            files.iter().filter_map(|(source, file)| Some((source, LogName::parse(&file.name)?, file))),
        );
        if is_daemon {
            let first = files.first().filter(|(_, name, _)| name.worker.is_none());
            let own = first.context("that daemon keeps no log")?.1.live;
            files.retain(|(_, name, _)| name.live == own);
        } else {
            let latest =
                files.iter().filter_map(|(_, name, _)| Some(name.worker?.0)).max_by_key(|id| submission(id));
            let id = running.map(|topology| &*topology.id).or(latest);
            self.name = id
                .with_context(|| format!("no topology `{}` is running, or has left logs", self.name))?
                .to_owned();
            files.retain(|(_, name, _)| name.worker.is_some_and(|(id, _)| id == self.name));
        }
        files.sort_by_key(|&(source, name, _)| (source.host(), name.live, name.age));
        for of_log in files.chunk_by(|a, b| (a.0.host(), a.1.live) == (b.0.host(), b.1.live)) {
            let (source, name, _) = of_log[0];
            let label =
                name.worker.map(|(_, port)| host_and_port(source.host(), port) + " | ").unwrap_or_default();
            let key = (source.host().to_owned(), name.live.to_owned());
            let log = self.logs.entry(key).or_insert_with(|| Log {
                source: source.clone(),
                client: None,
                label,
                files: Vec::from_iter(of_log.iter().map(|(_, _, file)| (file.name.clone(), file.bytes))),
                lines,
                start: 0,
                mark: 0,
            });
            log.source = source.clone();
        }
        Ok(is_daemon || running.is_some())
    }

    async fn print_new_lines(&mut self) -> io::Result<()> {
        let mut problems = Vec::new();
        for log in self.logs.values_mut() {
            let printed = log.print_new_lines(&self.credentials, &mut self.printer).await;
            match printed.map_err(anyhow::Error::downcast) {
                Ok(()) => {}
                Err(Ok(unprintable)) => return Err(unprintable),
                Err(Err(error)) => problems.push(format!("{}{error:#}", log.label)),
            }
        }
        problems.into_iter().for_each(|problem| self.warn(problem));
        Ok(())
    }
}

/// The time and the count with which an id ends.
fn submission(id: &str) -> Vec<Option<u64>> {
    id.rsplit('-').take(2).map(|number| number.parse().ok()).collect()
}

impl Log {
    async fn read(&mut self, credentials: &Option<PathBuf>, wanted: ReadLogRequest) -> Result<LogChunk> {
        let chunk = async {
            let mut client = match self.client.take() {
                Some(client) => client,
                None => self.source.connect(credentials.as_deref()).await?,
            };
            client.read_log(request(wanted)).await.inspect(|_| self.client = Some(client))
        };
        Ok(chunk.await.map_err(|status| anyhow::anyhow!(status_cause(&status)))?.into_inner())
    }

    /// Goes back from the end, through older files too, to the start of the last `lines` lines.
    async fn seek_back(&mut self, credentials: &Option<PathBuf>, mut lines: usize) -> Result<()> {
        let mut is_at_end = true;
        for (index, (file, size)) in self.files.clone().into_iter().enumerate() {
            let mut end = size;
            while end > 0 {
                let start = end.saturating_sub(BACKWARD_STEP_BYTES);
                let (file, length) = (file.clone(), end - start);
                let part = ReadLogRequest { file, start: Some(start), length, ..Default::default() };
                for (offset, &byte) in self.read(credentials, part).await?.data.iter().enumerate().rev() {
                    if std::mem::take(&mut is_at_end) || byte == b'\n' {
                        if lines == 0 {
                            self.files.truncate(index + 1);
                            self.start = start + offset as u64 + 1;
                            return Ok(());
                        }
                        lines -= 1;
                    }
                }
                end = start;
            }
        }
        Ok(())
    }

    /// Stops at the end that the live file had on reaching it, so that a flood does not keep the others waiting.
    async fn print_new_lines(
        &mut self,
        credentials: &Option<PathBuf>,
        printer: &mut Printer<BufWriter<Stdout>>,
    ) -> Result<()> {
        if let Some(lines) = self.lines {
            self.seek_back(credentials, lines).await?;
            self.lines = None;
        }
        let mut goal = None;
        while let Some((file, _)) = self.files.last().cloned() {
            let (start, mark) = (Some(self.start), self.mark);
            let wanted =
                ReadLogRequest { file, start, length: MAX_CHUNK_BYTES, mark, as_text: true, backward: false };
            let chunk = self.read(credentials, wanted).await?;
            if chunk.gap {
                show::warn(format!("{}some lines were rotated away before they could be read", self.label));
            }
            printer.print(&self.label, &chunk.data)?;
            (self.start, self.mark) = (chunk.start + chunk.data.len() as u64, chunk.mark);
            if chunk.data.is_empty() || chunk.rotated || self.start >= *goal.get_or_insert(chunk.size) {
                if self.files.len() == 1 {
                    break;
                }
                self.files.pop();
                (self.start, self.mark, goal) = (0, 0, None);
            }
        }
        Ok(())
    }
}
