//! Problems that show in a topology's figures: tuples that fail, wait or come late, and input that stops.

use gale_cluster::records::TopologyRecord;
use gale_model::graph::Kind;
use gale_model::launch::Status;
use gale_model::settings::TopologySettings;
use gale_proto::v1::{
    CheckpointFigures, ComponentError, ExecutorMetrics, ExecutorState, Figures, History, Problem,
    ProblemKind, TopologyMetrics,
};

use crate::decide::metrics::{self, bottleneck::HELD_BACK, history};
use crate::decide::observed::Observed;

/// For how long an error or a rollback counts as present. Workers record only a few errors in every ten seconds.
const RECENT_MS: u64 = 30_000;
const LATE_SHOWN_MS: u64 = 600_000;

struct Flow<'a> {
    record: &'a TopologyRecord,
    history: &'a History,
    settings: TopologySettings,
    /// The last ten seconds.
    present: TopologyMetrics,
    /// What the workers have reported.
    known: &'a [Problem],
    unix_ms: u64,
}

pub fn find(
    record: &TopologyRecord,
    observed: &Observed,
    history: &History,
    known: &[Problem],
    unix_ms: u64,
) -> Vec<Problem> {
    let Ok(settings) = TopologySettings::read(&record.release.topology.config) else { return Vec::new() };
    let flow = Flow {
        record,
        history,
        settings,
        present: metrics::present(record, observed, unix_ms),
        known,
        unix_ms,
    };
    let mut problems = Vec::from_iter(flow.stuck_checkpoint().into_iter().chain(flow.rollback()));
    for component in &flow.present.components {
        let (id, Some(figures)) = (&component.component, &component.figures) else { continue };
        let is_spout = record.release.topology.graph.component(id).is_some_and(|it| it.kind == Kind::Spout);
        let own = match is_spout {
            true => [flow.timeouts(id, figures), flow.lost(figures), flow.stall(id, figures)],
            false => [flow.failures(id, figures), flow.unacked(id), flow.late(id)],
        };
        let errors =
            flow.errors(id).filter(|_| own.iter().flatten().all(|it| it.kind() != ProblemKind::Failing));
        problems.extend(own.into_iter().flatten().chain(errors).map(|mut problem| {
            problem.cause = format!("`{id}` {}", problem.cause);
            problem.of_component(id)
        }));
    }
    problems
}

fn tuples(count: u64) -> String {
    format!("{count} tuple{}", if count == 1 { "" } else { "s" })
}

/// The causes of a component's problems complete a sentence that starts with its id.
impl Flow<'_> {
    fn age(&self, unix_ms: u64) -> u64 {
        self.unix_ms.saturating_sub(unix_ms)
    }

    fn has(&self, kind: ProblemKind) -> bool {
        self.known.iter().any(|problem| problem.kind() == kind)
    }

    fn executors(&self, id: &str) -> impl Iterator<Item = &ExecutorMetrics> {
        self.present.executors.iter().filter(move |executor| executor.component == id)
    }

    fn checkpoints(&self) -> Option<&CheckpointFigures> {
        self.present.executors.iter().find_map(|executor| executor.checkpoints.as_ref())
    }

    fn recent_error(&self, id: &str) -> Option<&ComponentError> {
        let latest = self.history.errors.get(id)?.errors.iter().rfind(|error| !error.is_bad_record);
        latest.filter(|error| self.age(error.unix_ms) < RECENT_MS)
    }

    /// The message timeout is how long the user expects any tuple to take, and so a barrier.
    fn stuck_checkpoint(&self) -> Option<Problem> {
        let (since, limit) = (self.checkpoints()?.pending_since_unix_ms, self.settings.message_timeout);
        (since > 0 && u128::from(self.age(since)) > limit.as_millis()).then(|| {
            let cause = format!("a checkpoint has been under way for over {limit:?}");
            Problem::new(ProblemKind::CheckpointStuck, cause).since(since)
        })
    }

    fn rollback(&self) -> Option<Problem> {
        let figures = self.checkpoints().filter(|_| !self.has(ProblemKind::RollingBack))?;
        (figures.rollbacks > 0 && self.age(figures.last_rollback_unix_ms) < RECENT_MS).then(|| {
            let cause = format!("the topology has rolled back, because {}", figures.last_rollback_cause);
            let problem = Problem::new(ProblemKind::RolledBack, cause).since(figures.last_rollback_unix_ms);
            problem.of_component(&figures.last_rollback_component)
        })
    }

    fn failures(&self, id: &str, figures: &Figures) -> Option<Problem> {
        let (failed, acked) = (figures.failed(), figures.acked());
        let share = match failed * 100 / (failed + acked).max(1) {
            0 => "under 1".to_owned(),
            percent => percent.to_string(),
        };
        let quote = self.recent_error(id).map(|error| format!("\n{}", error.message)).unwrap_or_default();
        let cause = format!("fails {share}% of its tuples, {failed} in the last ten seconds{quote}");
        (failed > 0).then(|| Problem::new(ProblemKind::Failing, cause))
    }

    fn errors(&self, id: &str) -> Option<Problem> {
        // The errors of the state store, and of a failed start, are those problems' causes.
        let is_explained = self.known.iter().any(|problem| problem.component == id)
            || self.has(ProblemKind::StateStore)
            || self.has(ProblemKind::CannotStart);
        let error = self.recent_error(id).filter(|_| !is_explained)?;
        Some(
            Problem::new(ProblemKind::Errors, format!("reports errors\n{}", error.message))
                .since(error.unix_ms),
        )
    }

    /// Whether a bolt holds overdue tuples that may be this spout's.
    fn holds_up(&self, bolt: &str, spout: &str) -> bool {
        self.executors(bolt).any(|executor| executor.overdue_tuples > 0)
            && self.record.release.topology.graph.upstream_of(bolt).contains(spout)
    }

    /// A bolt may hold tuples for long if it keeps them from timing out, as one does whose service is down.
    fn unacked(&self, id: &str) -> Option<Problem> {
        let is_explained = self.known.iter().any(|problem| problem.component == id);
        let mut timing_out = self
            .present
            .components
            .iter()
            .filter(|it| it.figures.as_ref().is_some_and(|it| it.timed_out > 0));
        (!is_explained && timing_out.any(|spout| self.holds_up(id, &spout.component))).then(|| {
            let limit = self.settings.message_timeout;
            Problem::new(
                ProblemKind::Unacked,
                format!("neither acks nor fails some tuples, which time out after {limit:?}"),
            )
        })
    }

    fn timeouts(&self, id: &str, figures: &Figures) -> Option<Problem> {
        let is_explained = || self.present.components.iter().any(|bolt| self.holds_up(&bolt.component, id));
        (figures.timed_out > 0 && !is_explained()).then(|| {
            let cause = format!("had {} time out in the last ten seconds", tuples(figures.timed_out));
            Problem::new(ProblemKind::TimingOut, cause)
        })
    }

    /// With checkpoints, a spout hears of any rollback as lost tuples.
    fn lost(&self, figures: &Figures) -> Option<Problem> {
        (figures.lost > 0 && self.checkpoints().is_none()).then(|| {
            let count = tuples(figures.lost);
            let cause =
                format!("had {count} lost with a worker, a connection or a task in the last ten seconds");
            Problem::new(ProblemKind::TuplesLost, cause)
        })
    }

    fn stall(&self, id: &str, figures: &Figures) -> Option<Problem> {
        // A new leader may have the workers' counts before it has dated them.
        let emitted: u64 =
            history::figures_of(self.history, id).map(|figures| figures.output().emitted).sum();
        let since = self.history.emitted.get(id).filter(|dated| dated.count == emitted)?.unix_ms;
        let limit = u64::from(self.settings.stall_secs);
        let has_run =
            |it: &ExecutorMetrics| it.state() != ExecutorState::Unspecified && it.uptime_secs >= limit;
        let is_free = self.record.status() == Status::Active
            && figures.blocked() < HELD_BACK
            && self.executors(id).any(|executor| has_run(executor) && !executor.has_finished)
            && self.known.iter().all(|problem| problem.component != id);
        (limit > 0 && is_free && self.age(since) >= limit * 1000)
            .then(|| Problem::new(ProblemKind::InputStalled, "has had no input").since(since))
    }

    fn late(&self, id: &str) -> Option<Problem> {
        let late =
            self.history.late.get(id).filter(|it| it.count > 0 && self.age(it.unix_ms) < LATE_SHOWN_MS)?;
        let cause = format!("leaves out tuples that come too late, {} in all", late.count);
        Some(Problem::new(ProblemKind::Late, cause).since(late.unix_ms))
    }
}
