//! `gale tap`.

use anyhow::{Result, anyhow};
use clap::Args;
use gale_cluster::client::answer;
use gale_cluster::status_cause;
use gale_proto::v1::{TapRequest, TappedTuple};
use serde_json::{Value, json};

use super::{is_read, printable};
use crate::settings::Settings;
use crate::show;

#[derive(Args)]
pub struct Tap {
    /// The topology's name
    name: String,
    /// The component whose emits to show
    component: String,
    /// Only this stream [default: all of the component's]
    #[arg(short, long)]
    stream: Option<String>,
    /// Only tuples that have this text in their values
    #[arg(long, value_name = "TEXT")]
    containing: Option<String>,
    /// The most tuples a second, up to 1,000
    #[arg(short, long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=1000))]
    rate: u32,
    /// Return after this many tuples
    #[arg(short = 'n', long, value_name = "TUPLES")]
    limit: Option<usize>,
    /// Print each tuple as a line of JSON
    #[arg(long)]
    json: bool,
}

impl Tap {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let Self { name, component, stream, containing, rate, limit, json } = self;
        let (stream, containing) = (stream.unwrap_or_default(), containing.unwrap_or_default());
        let request = TapRequest { name: name.clone(), component, stream, per_second: rate, containing };
        let mut messages = answer(settings.leader().await?.tap(request).await)?;
        let mut wanted = limit.unwrap_or(usize::MAX);
        while wanted > 0 {
            let lost = |status| anyhow!("lost nimbus: {}", status_cause(&status));
            let Some(message) = messages.message().await.map_err(lost)? else {
                show::remark(format!("{name} has ended."));
                break;
            };
            for tuple in message.tuples.iter().take(wanted) {
                let is_wanted = is_read(if json { json_line(tuple) } else { text_line(tuple) });
                wanted = if is_wanted { wanted.saturating_sub(1) } else { 0 };
            }
        }
        Ok(())
    }
}

fn text_line(tuple: &TappedTuple) -> String {
    let time = jiff::Timestamp::from_millisecond(tuple.unix_ms as i64).unwrap_or_default();
    let values = tuple.fields.iter().zip(&tuple.values).map(|(field, value)| format!(" {field}={value}"));
    printable(&format!("{time:.3} task {} {}:{}", tuple.task, tuple.stream, String::from_iter(values)))
}

/// A value that JSON cannot hold, such as bytes or one that was cut short, is given as its text.
fn json_line(tuple: &TappedTuple) -> String {
    let values =
        tuple.values.iter().map(|text| serde_json::from_str(text).unwrap_or_else(|_| Value::from(&**text)));
    let values = Value::from_iter(tuple.fields.iter().zip(values));
    json!({"unix_ms": tuple.unix_ms, "task": tuple.task, "stream": tuple.stream, "values": values})
        .to_string()
}
