//! `gale events`.

use anyhow::{Result, ensure};
use clap::Args;
use gale_cluster::client::{answer, request};
use gale_cluster::records::topology_name;
use gale_proto::v1::{Event, GetTimelineRequest, Timeline};
use serde_json::{Value, json};

use crate::settings::Settings;
use crate::show;

#[derive(Args)]
pub struct Events {
    /// A topology's name or id, even if it has ended [default: the whole cluster]
    name: Option<String>,
    /// Only the latest so many [default: all of the last seven days]
    #[arg(short = 'n', long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Print a JSON object with `events`, and with the last summary of each topology that has `ended`
    #[arg(long)]
    json: bool,
}

impl Events {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let topology = self.name.unwrap_or_default();
        let wanted = GetTimelineRequest { topology: topology.clone(), limit: self.limit.unwrap_or(0) };
        let Timeline { events, endings, .. } =
            answer(settings.leader().await?.get_timeline(request(wanted)).await)?;
        ensure!(
            topology.is_empty() || !events.is_empty(),
            "no topology `{topology}` has had an event in seven days"
        );
        if self.json {
            let ended = endings.iter().map(|last| {
                let mut summary = show::json(last);
                (summary["outcome"], summary["ended_unix_ms"]) =
                    (last.outcome().into(), last.ended_unix_ms.into());
                summary
            });
            let all = json!({"events": Value::from_iter(events.iter().map(json)), "ended": Value::from_iter(ended)});
            show::say(serde_json::to_string_pretty(&all)?);
            return Ok(());
        }
        show::say(show::table(["Time", "Topology", "Kind", "Event"], 0..0, events.iter().map(row)));
        let is_latest = |id: &str| events.last().is_some_and(|event| event.topology_id == id);
        if let Some(last) = endings.last().filter(|last| !topology.is_empty() && is_latest(&last.id)) {
            show::say(format!("\n{}\n{}", show::counts(last), show::ending(last)));
        }
        Ok(())
    }
}

fn row(event: &Event) -> [String; 4] {
    let text = match event.repeats {
        0 => event.text.clone(),
        repeats => {
            format!("{} ({} times, until {})", event.text, repeats + 1, show::time(event.last_unix_ms))
        }
    };
    [
        show::time(event.unix_ms),
        topology_name(&event.topology_id).unwrap_or("-").to_owned(),
        event.kind_name(),
        text,
    ]
}

fn json(event: &Event) -> Value {
    json!({
        "unix_ms": event.unix_ms,
        "kind": event.kind_name(),
        "topology_id": Some(&event.topology_id).filter(|id| !id.is_empty()),
        "text": event.text,
        "repeats": event.repeats,
        "last_unix_ms": event.last_unix_ms,
    })
}
