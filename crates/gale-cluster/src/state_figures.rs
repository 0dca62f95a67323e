//! Checkpoints, watermarks and keyed state, put together from what executors report.

use std::collections::BTreeMap;

use gale_proto::v1::{CheckpointFigures, ExecutorMetrics, ExecutorState};
use serde::Serialize;

/// An idle topology confirms its checkpoint more often than this.
const CONFIRMED_MS: u64 = 10_000;

/// What a topology keeps, at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StateFigures {
    /// Whether it takes checkpoints, and so tracks no trees.
    pub checkpointed: bool,
    /// Missing also while the worker that coordinates them does not report.
    pub checkpoints: Option<Checkpoints>,
    /// The components that keep state or follow event time.
    pub components: BTreeMap<String, ComponentState>,
}

/// A topology's checkpoints.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoints {
    /// The number of the latest that was stored.
    pub latest: Option<u64>,
    /// The time since it was completed or, if that is not known, since the coordinating worker started.
    pub age_ms: u64,
    /// The time since it was stored, or last found in the store with nothing changed since.
    pub unconfirmed_ms: u64,
    /// Whether nothing has changed since it, so that no other is needed.
    pub is_idle: bool,
    /// From its start to its commit.
    pub duration_ms: u64,
    /// What it wrote.
    pub written_bytes: u64,
    /// What restoring it reads.
    pub stored_bytes: u64,
    /// For how long one has been under way.
    pub pending_ms: Option<u64>,
    /// Since the coordinating worker started.
    pub completed: u64,
    /// Over the same time.
    pub rollbacks: u64,
    /// Why the topology was last rolled back.
    pub last_rollback_cause: Option<String>,
}

/// The state and event time of a component or an executor.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ComponentState {
    /// Keys as of the latest checkpoint. It is missing, as is all else, while an executor does not report.
    pub state_keys: Option<u64>,
    /// The bytes that are stored for them.
    pub state_bytes: Option<u64>,
    /// Missing unless it follows event time.
    pub event_time: Option<EventTime>,
    /// The least of its executors' watermarks, while that is a time.
    pub watermark_ms: Option<i64>,
    /// How far that is behind the clock. It is below zero if events are dated ahead.
    pub watermark_lag_ms: Option<i64>,
}

/// How far event time has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum EventTime {
    /// There is no watermark yet.
    Waiting,
    /// The watermark is a time.
    Running,
    /// The input has ended.
    Ended,
}

fn is_reporting(executor: &ExecutorMetrics) -> bool {
    executor.state() != ExecutorState::Unspecified
}

impl StateFigures {
    /// From all of a topology's executors, as they are now.
    pub fn of(executors: &[ExecutorMetrics]) -> Self {
        Self::at(executors, crate::unix_ms())
    }

    fn at(executors: &[ExecutorMetrics], unix_ms: u64) -> Self {
        let coordinator = executors.iter().find_map(|it| Some((it, it.checkpoints.as_ref()?)));
        let components = executors.chunk_by(|a, b| a.component == b.component).filter(|own| {
            own.iter().any(|it| it.watermark_ms.is_some() || it.state_keys > 0 || it.state_bytes > 0)
        });
        Self {
            checkpointed: coordinator.is_some(),
            checkpoints: coordinator
                .filter(|(executor, _)| is_reporting(executor))
                .map(|(executor, figures)| Checkpoints::at(figures, executor.uptime_secs, unix_ms)),
            components: components
                .map(|own| (own[0].component.clone(), ComponentState::at(own, unix_ms)))
                .collect(),
        }
    }
}

impl Checkpoints {
    fn at(figures: &CheckpointFigures, uptime_secs: u64, unix_ms: u64) -> Self {
        let since = |moment: u64| (moment > 0).then(|| unix_ms.saturating_sub(moment));
        let age_ms = since(figures.completed_unix_ms).unwrap_or(uptime_secs * 1000);
        let unconfirmed_ms = since(figures.confirmed_unix_ms).map_or(age_ms, |ms| ms.min(age_ms));
        Self {
            latest: Some(figures.latest).filter(|&latest| latest > 0),
            age_ms,
            unconfirmed_ms,
            is_idle: unconfirmed_ms < age_ms.min(CONFIRMED_MS),
            duration_ms: figures.duration_ms,
            written_bytes: figures.written_bytes,
            stored_bytes: figures.stored_bytes,
            pending_ms: since(figures.pending_since_unix_ms),
            completed: figures.completed,
            rollbacks: figures.rollbacks,
            last_rollback_cause: Some(figures.last_rollback_cause.clone()).filter(|cause| !cause.is_empty()),
        }
    }
}

impl ComponentState {
    /// One executor's, as it is now.
    pub fn of(executor: &ExecutorMetrics) -> Self {
        Self::at(std::slice::from_ref(executor), crate::unix_ms())
    }

    fn at(executors: &[ExecutorMetrics], unix_ms: u64) -> Self {
        if !executors.iter().all(is_reporting) {
            return Self::default();
        }
        let follows_time = executors.iter().any(|executor| executor.watermark_ms.is_some());
        let least = executors.iter().map(|executor| executor.watermark_ms.unwrap_or(i64::MIN)).min();
        let event_time = least.filter(|_| follows_time).map(|least| match least {
            i64::MIN => EventTime::Waiting,
            i64::MAX => EventTime::Ended,
            _ => EventTime::Running,
        });
        let watermark_ms = least.filter(|_| event_time == Some(EventTime::Running));
        Self {
            state_keys: Some(executors.iter().map(|executor| executor.state_keys).sum()),
            state_bytes: Some(executors.iter().map(|executor| executor.state_bytes).sum()),
            event_time,
            watermark_ms,
            watermark_lag_ms: watermark_ms.map(|time| (unix_ms as i64).saturating_sub(time)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn executor(watermark_ms: Option<i64>) -> ExecutorMetrics {
        let state = ExecutorState::Idle.into();
        ExecutorMetrics { watermark_ms, state, state_keys: 2, ..Default::default() }
    }

    #[test]
    fn a_component_is_as_far_as_its_last_executor() {
        use EventTime::*;
        let cases = [
            ([Some(700), Some(400)], Some(Running), Some(600)),
            ([Some(i64::MAX), Some(1500)], Some(Running), Some(-500)),
            ([Some(700), None], Some(Waiting), None),
            ([Some(700), Some(i64::MIN)], Some(Waiting), None),
            ([Some(i64::MAX); 2], Some(Ended), None),
            ([None; 2], None, None),
        ];
        for (watermarks, event_time, lag) in cases {
            let kept = &StateFigures::at(&watermarks.map(executor), 1000).components[""];
            assert_eq!((kept.event_time, kept.watermark_lag_ms, kept.state_keys), (event_time, lag, Some(4)));
        }
    }

    #[test]
    fn what_a_silent_worker_holds_is_not_taken_for_nothing() {
        let silent = ExecutorMetrics { checkpoints: Some(Default::default()), ..Default::default() };
        let components = [(String::new(), ComponentState::default())].into();
        assert_eq!(
            StateFigures::at(&[silent, executor(Some(5))], 1000),
            StateFigures { checkpointed: true, checkpoints: None, components }
        );
    }
}
