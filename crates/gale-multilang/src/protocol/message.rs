//! What a child says.

use std::borrow::Cow;

use anyhow::{Context, Result};
use gale_model::assignment::TaskId;
use gale_model::graph::DEFAULT_STREAM;
use gale_model::value::Value;

use super::Raw;

pub enum Message<'a> {
    /// The answer to the handshake.
    Pid,
    Emit(Emit<'a>),
    Ack(Raw<'a>),
    Fail(Raw<'a>),
    Sync,
    /// Gale's extension: a spout's input has ended.
    Finish,
    Log {
        level: Option<i64>,
        text: Cow<'a, str>,
    },
    Error(Cow<'a, str>),
    Metric {
        name: Cow<'a, str>,
        params: Option<Raw<'a>>,
    },
    Unknown(Cow<'a, str>),
}

pub struct Emit<'a> {
    pub tuple: Raw<'a>,
    pub stream: Cow<'a, str>,
    /// The target of a direct emit.
    pub task: Option<TaskId>,
    /// Whether the child waits to hear which tasks got the tuple.
    pub wants_tasks: bool,
    /// From a spout, the message id.
    pub id: Option<Raw<'a>>,
    /// From a bolt, a list of ids or a single one.
    pub anchors: Option<Raw<'a>>,
}

/// A null counts as absent, and other keys are ignored.
#[derive(Default)]
struct Fields<'a> {
    command: Option<Raw<'a>>,
    pid: Option<Raw<'a>>,
    id: Option<Raw<'a>>,
    tuple: Option<Raw<'a>>,
    stream: Option<Raw<'a>>,
    task: Option<Raw<'a>>,
    anchors: Option<Raw<'a>>,
    need_task_ids: Option<Raw<'a>>,
    msg: Option<Raw<'a>>,
    level: Option<Raw<'a>>,
    name: Option<Raw<'a>>,
    params: Option<Raw<'a>>,
}

impl<'a> Fields<'a> {
    fn set(&mut self, key: &[u8], value: Raw<'a>) {
        let field = match key {
            b"command" => &mut self.command,
            b"pid" => &mut self.pid,
            b"id" => &mut self.id,
            b"tuple" => &mut self.tuple,
            b"stream" => &mut self.stream,
            b"task" => &mut self.task,
            b"anchors" => &mut self.anchors,
            b"need_task_ids" => &mut self.need_task_ids,
            b"msg" => &mut self.msg,
            b"level" => &mut self.level,
            b"name" => &mut self.name,
            b"params" => &mut self.params,
            _ => return,
        };
        *field = Some(value).filter(|value| !value.is_null());
    }

    fn emit(&self) -> Result<Emit<'a>> {
        let task = self.task.map(|task| task.scalar()?.read::<TaskId>().ok());
        let task = task.map(|task| task.context("its `task` is not a task id")).transpose()?;
        let task = task.filter(|&task| task != 0);
        let declines_tasks = self.need_task_ids.and_then(Raw::scalar) == Some(Value::Bool(false));
        Ok(Emit {
            tuple: self.tuple.filter(|tuple| tuple.is_list()).context("its `tuple` is not a list")?,
            stream: self.stream.map_or(Ok(DEFAULT_STREAM.into()), Raw::text)?,
            task,
            wants_tasks: task.is_none() && !declines_tasks,
            id: self.id,
            anchors: self.anchors,
        })
    }
}

impl<'a> Message<'a> {
    pub fn parse(map: Raw<'a>) -> Result<Self> {
        let mut fields = Fields::default();
        map.each_entry(|key, value| fields.set(key, value))?;
        let Some(command) = fields.command else {
            return fields.pid.map(|_| Self::Pid).context("it has no `command`");
        };
        let (id, text) = (fields.id, || fields.msg.map(Raw::readable).unwrap_or_default());
        Ok(match command.word().unwrap_or_default() {
            b"emit" => Self::Emit(fields.emit()?),
            b"ack" => Self::Ack(id.context("it has no `id`")?),
            b"fail" => Self::Fail(id.context("it has no `id`")?),
            b"sync" => Self::Sync,
            b"finish" => Self::Finish,
            b"log" => {
                Self::Log { level: fields.level.and_then(|level| level.scalar()?.read().ok()), text: text() }
            }
            b"error" => Self::Error(text()),
            b"metrics" => {
                Self::Metric { name: fields.name.context("it has no `name`")?.text()?, params: fields.params }
            }
            _ => Self::Unknown(command.readable()),
        })
    }

    /// The error to record for a message that the task has no use for.
    pub fn into_error(self) -> anyhow::Error {
        let command = match &self {
            Self::Error(text) => return anyhow::anyhow!("{}", text.trim_end()),
            Self::Unknown(command) => command,
            Self::Pid => "pid",
            Self::Emit(_) => "emit",
            Self::Ack(_) => "ack",
            Self::Fail(_) => "fail",
            Self::Sync => "sync",
            Self::Finish => "finish",
            Self::Log { .. } => "log",
            Self::Metric { .. } => "metrics",
        };
        anyhow::anyhow!("the child sent `{command:.80}`, which has no meaning here")
    }
}
