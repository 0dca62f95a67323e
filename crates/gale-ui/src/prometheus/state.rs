//! The series of checkpoints, keyed state and watermarks. What is not known is left out.

use super::exposition::{Exposition, Labels};
use gale_cluster::state_figures::{Checkpoints, ComponentState, StateFigures};

pub fn series(out: &mut Exposition, labels: &Labels, state: &StateFigures) {
    let checkpointed =
        ("gale_topology_checkpointed", "Whether it takes checkpoints, and so tracks no trees.");
    out.gauge(checkpointed, labels, state.checkpointed.into());
    state.checkpoints.iter().for_each(|figures| checkpoints(out, labels, figures));
    state.components.iter().for_each(|(id, figures)| kept(out, &labels.with("component", id), figures));
}

fn checkpoints(out: &mut Exposition, labels: &Labels, it: &Checkpoints) {
    let seconds = |ms: u64| ms as f64 / 1000.0;
    let (latest, age) = (it.latest.unwrap_or(0), seconds(it.unconfirmed_ms));
    let (duration, pending) = (seconds(it.duration_ms), seconds(it.pending_ms.unwrap_or(0)));
    let mut gauge = |name, help, value| out.gauge((name, help), labels, value);
    gauge("gale_checkpoint_latest", "The number of the latest checkpoint, or 0.", latest as f64);
    gauge("gale_checkpoint_age_seconds", "Time since one was stored, or found to be current.", age);
    gauge("gale_checkpoint_duration_seconds", "From the latest's start to its commit.", duration);
    gauge("gale_checkpoint_written_bytes", "What the latest wrote.", it.written_bytes as f64);
    gauge("gale_checkpoint_stored_bytes", "What restoring the latest reads.", it.stored_bytes as f64);
    gauge("gale_checkpoint_pending_seconds", "The age of the checkpoint under way, or 0.", pending);
    for (name, help, count) in [
        ("gale_checkpoints_total", "Checkpoints that the coordinating worker has completed.", it.completed),
        ("gale_rollbacks_total", "Rollbacks that the coordinating worker has made.", it.rollbacks),
    ] {
        out.worker_counter((name, help), labels, count as f64);
    }
}

fn kept(out: &mut Exposition, labels: &Labels, it: &ComponentState) {
    let (count, seconds) = (|count: u64| count as f64, |ms: i64| ms as f64 / 1000.0);
    let watermark = it.watermark_ms.map(seconds);
    for (name, help, value) in [
        ("gale_state_keys", "Keys in its state, as of the latest checkpoint.", it.state_keys.map(count)),
        ("gale_state_bytes", "What is stored for them.", it.state_bytes.map(count)),
        ("gale_watermark_timestamp_seconds", "The least of its executors' watermarks.", watermark),
        ("gale_watermark_lag_seconds", "How far that is behind the clock.", it.watermark_lag_ms.map(seconds)),
    ] {
        value.into_iter().for_each(|value| out.gauge((name, help), labels, value));
    }
}
