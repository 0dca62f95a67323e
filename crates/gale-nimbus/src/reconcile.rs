//! The leader's loop: observe, decide, act.

use std::convert::Infallible;
use std::time::Instant;

use gale_cluster::outage::Outage;
use gale_cluster::records::topology_name;
use gale_cluster::sleep_until;

use crate::Shared;
use crate::decide::plan::{self, Plan, Timers};
use crate::decide::{Now, summary};
use crate::term::Term;

/// Takes one step at a time until there is none to take, then sleeps until something changes.
pub async fn run(shared: &Shared, term: &Term) -> Infallible {
    let mut mirror = shared.mirror.clone();
    let (mut outage, mut timers) = (Outage::default(), Timers::new(Instant::now()));
    loop {
        let (mut taken, mut wake_at) = (None, None);
        let result = term.edit(|state| {
            let (mut observed, now) = (shared.observed.lock(), Now::read());
            observed.prune(state);
            taken = None;
            match plan::next(state, &observed, &mut timers, now) {
                Plan::Wait(until) => {
                    wake_at = until;
                    Ok(None)
                }
                Plan::Take(step) => {
                    // Before the write, so that a watcher who finds the record gone also finds how it ended.
                    let mut text = step.reason.clone();
                    if let Some(ending) = step.ending {
                        let mut last = summary::of(&step.record, state, &observed, now);
                        last.set_ending(ending);
                        last.ended_unix_ms = now.unix_ms;
                        if !last.losses.is_empty() {
                            text += &format!("; results may be incomplete: {}", last.losses.join("; "));
                        }
                        observed.timeline.remember_ending(last);
                    }
                    taken = Some((step.record.id.clone(), step.event, text));
                    Ok(Some(step.into_edit()))
                }
            }
        });
        match (result.await, taken) {
            (Err(status), _) => outage.failed(status.message()).await,
            (Ok(_), Some((id, event, text))) => {
                outage.end();
                tracing::info!(topology = topology_name(&id), "{text}");
                event.into_iter().for_each(|kind| shared.record(kind, &id, &text));
            }
            (Ok(_), None) => tokio::select! {
                () = mirror.changed() => {}
                () = shared.observed_changed.notified() => {}
                () = sleep_until(wake_at) => {}
            },
        }
    }
}
