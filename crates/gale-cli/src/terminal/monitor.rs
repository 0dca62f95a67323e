//! `gale monitor`, whose output is Storm's.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use gale_model::graph::DEFAULT_STREAM;
use gale_model::validate::listed;
use gale_proto::v1::TopologyMetrics;

use super::{is_read, metrics};
use crate::settings::Settings;
use crate::show;

const RULE: &str = "------------------";

#[derive(Args)]
pub struct Monitor {
    /// The topology's name
    name: String,
    /// The component to watch [default: list them]
    #[arg(short = 'm', long)]
    component: Option<String>,
    /// The seconds between lines
    #[arg(short, long, value_name = "SECS", default_value_t = 4, value_parser = clap::value_parser!(u64).range(1..))]
    interval: u64,
    /// The stream to watch
    #[arg(short, long, default_value = DEFAULT_STREAM)]
    stream: String,
    /// The figure to watch
    #[arg(short, long, default_value = "emitted")]
    watch: Figure,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Figure {
    Emitted,
    Transferred,
}

impl Monitor {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let Self { name, stream, .. } = &self;
        let read = async || metrics(&mut settings.leader().await?, name, 0).await;
        let first = read().await?;
        let Some(component) = &self.component else {
            let ids =
                String::from_iter(first.components.iter().map(|known| format!("{}\n", known.component)));
            show::say(format!(
                "Available components for {name} :\n{RULE}\n{ids}{RULE}\nPlease use -m to specify one component"
            ));
            return Ok(());
        };
        let (mut total, mut read_at) = (self.total(&first, component)?, Instant::now());
        let figure = if self.watch == Figure::Emitted { "emitted" } else { "transferred" };
        let mut line =
            format!("topology\tcomponent\tparallelism\tstream\ttime-diff ms\t{figure}\tthroughput (Kt/s)");
        while is_read(&line) {
            tokio::time::sleep(Duration::from_secs(self.interval)).await;
            let now = read().await?;
            let before = std::mem::replace(&mut total, self.total(&now, component)?);
            let millis = std::mem::replace(&mut read_at, Instant::now()).elapsed().as_millis();
            let executors = now.executors.iter().filter(|executor| executor.component == *component).count();
            let count = total.saturating_sub(before);
            line = format!(
                "{name}\t{component}\t{executors}\t{stream}\t{millis}\t{count}\t{:.3}",
                count as f64 / millis as f64
            );
        }
        Ok(())
    }

    fn total(&self, metrics: &TopologyMetrics, component: &str) -> Result<u64> {
        let found =
            metrics.components.iter().find(|known| known.component == component).with_context(|| {
                let known = listed(metrics.components.iter().map(|known| &known.component));
                format!("`{}` has no component `{component}` (components: {known})", self.name)
            })?;
        // Its streams are unknown until a worker has reported.
        let Some(figures) = found.figures.as_ref().filter(|figures| figures.elapsed_ns > 0) else {
            return Ok(0);
        };
        let output =
            figures.outputs.iter().find(|output| output.stream == self.stream).with_context(|| {
                let known = listed(figures.outputs.iter().map(|output| &output.stream));
                format!("`{component}` has no stream `{}` (streams: {known})", self.stream)
            })?;
        Ok(if self.watch == Figure::Emitted { output.emitted } else { output.transferred })
    }
}
