//! How a graph becomes tasks and executors, and where those run.

use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::graph::Graph;
use crate::settings::{ComponentSettings, MAX_TASKS};
use crate::validate::{Invalid, MAX_EXECUTORS, require};

/// A task's number, counted from 1 across the whole topology.
pub type TaskId = u32;

/// One thread, running a contiguous range of one component's tasks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExecutorSpec {
    /// The component's id.
    pub component: String,
    /// Its lowest task.
    pub first_task: TaskId,
    /// Its highest task.
    pub last_task: TaskId,
}

/// Where each executor of a topology runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    /// Rises when executors are dealt anew, which restarts every worker. Only workers of one generation
    /// talk to each other.
    pub generation: u64,
    /// The workers. A worker's position here is its index, fixed for the generation.
    pub workers: Vec<WorkerSpec>,
}

/// One worker process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerSpec {
    /// The id of the supervisor that runs it.
    pub supervisor: String,
    /// The host name by which its peers reach it.
    pub host: String,
    /// Its slot, and the port on which it listens for peers.
    pub port: u16,
    /// Rises when this worker is moved to another slot, so that peers can refuse the one it replaces.
    pub epoch: u64,
    /// What it runs.
    pub executors: Vec<ExecutorSpec>,
}

/// Numbers tasks and splits them into executors as Storm does, in order of task id.
pub fn plan_executors(graph: &Graph, config: &Config) -> Result<Vec<ExecutorSpec>, Invalid> {
    let mut components: Vec<_> = graph.components.iter().collect();
    // Storm sorts ids as Java strings.
    components.sort_by(|a, b| a.id.encode_utf16().cmp(b.id.encode_utf16()));
    let mut executors = Vec::new();
    let mut first_task = 1;
    for component in components {
        let id = &component.id;
        let settings = ComponentSettings::read(&config.merged(&component.config))
            .map_err(|error| Invalid(format!("component `{id}`: {error}")))?;
        let wanted = settings.tasks.unwrap_or(component.parallelism);
        let tasks = wanted.min(settings.max_task_parallelism.unwrap_or(u32::MAX));
        require!(tasks <= MAX_TASKS, "component `{id}` has {tasks} tasks, over the limit of {MAX_TASKS}");
        let threads = component.parallelism.min(tasks);
        for thread in 0..threads {
            let size = tasks / threads + u32::from(thread < tasks % threads);
            executors.push(ExecutorSpec {
                component: id.clone(),
                first_task,
                last_task: first_task + size - 1,
            });
            first_task += size;
        }
        require!(executors.len() <= MAX_EXECUTORS, "a topology may have at most {MAX_EXECUTORS} executors");
    }
    Ok(executors)
}

/// Deals executors round robin to at most `workers` workers, leaving none of them empty.
pub fn deal(executors: &[ExecutorSpec], workers: usize) -> Vec<Vec<ExecutorSpec>> {
    let workers = workers.min(executors.len());
    (0..workers).map(|worker| executors.iter().skip(worker).step_by(workers).cloned().collect()).collect()
}
