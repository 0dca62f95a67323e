//! How a child is started, and what it emits.

use std::collections::BTreeMap;

use gale_engine::Streams;
use gale_model::graph::DEFAULT_STREAM;

/// A program that speaks the multilang protocol. Each task runs a child process of its own.
#[derive(Clone)]
#[must_use = "nothing runs until it is made a spout or bolt of a topology"]
pub struct Shell {
    pub(crate) argv: Vec<String>,
    pub(crate) environment: BTreeMap<String, String>,
    pub(crate) in_resources: bool,
    streams: Vec<(String, Vec<String>)>,
}

impl Shell {
    /// The program and its arguments. They are run directly, without a command interpreter.
    pub fn new(argv: impl IntoIterator<Item: Into<String>>) -> Self {
        let argv = argv.into_iter().map(Into::into).collect();
        Self { argv, environment: BTreeMap::new(), in_resources: true, streams: Vec::new() }
    }

    /// Declares the default stream, with these field names.
    pub fn fields(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.stream(DEFAULT_STREAM, names)
    }

    /// Declares a named stream.
    pub fn stream(mut self, id: impl Into<String>, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.streams.push((id.into(), names.into_iter().map(Into::into).collect()));
        self
    }

    /// Sets a variable for the child. As in Storm, `PATH` is appended to the one that it inherits.
    pub fn env(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.environment.insert(key.into(), value.into());
        self
    }

    /// Whether the child runs in `resources/`, if the worker's directory has one. By default it does.
    pub fn in_resources(mut self, in_resources: bool) -> Self {
        self.in_resources = in_resources;
        self
    }

    pub(crate) fn declare(&self, streams: &mut Streams) {
        for (id, fields) in &self.streams {
            streams.declare_stream(id, fields);
        }
    }
}
