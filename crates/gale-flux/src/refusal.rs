//! Why a file cannot run, all in one message, with what to do instead.

use std::fmt::{self, Display};

use crate::Registry;
use crate::builtin::missing_feature;
use crate::reader::near_miss;
use crate::registry::modern;

/// Storm's classes by the end of their names, and the built-ins that take their place.
const REPLACEMENTS: &[(&str, &str)] = &[
    (".KafkaSpout", "kafka-spout"),
    (".KafkaBolt", "kafka-bolt"),
    (".RedisStoreBolt", "redis-store"),
    (".RedisLookupBolt", "redis-lookup"),
    (".RedisFilterBolt", "redis-filter"),
    (".JdbcInsertBolt", "sql-insert"),
    (".JdbcLookupBolt", "sql-lookup"),
    (".HdfsSpout", "file-spout"),
    (".HdfsBolt", "file-bolt"),
    (".ShellSpout", "shell-spout"),
    (".ShellBolt", "shell-bolt"),
    (".PrinterBolt", "log-bolt"),
];

/// The packages whose other classes only set up one of those.
const CONNECTOR_PACKAGES: [&str; 4] = [
    "org.apache.storm.kafka.",
    "org.apache.storm.redis.",
    "org.apache.storm.jdbc.",
    "org.apache.storm.hdfs.",
];

const GENERAL_ADVICE: &str = "Write such a spout or bolt in any language as a `shell-spout` or `shell-bolt`, or in \
     Rust, and register it under its class name with `gale::flux::Registry`. See docs/from-storm.md.";

/// All that keeps a Flux file from running.
#[derive(Debug, Default, thiserror::Error)]
pub struct Refusal {
    pub(crate) classes: Vec<UnknownClass>,
    pub(crate) problems: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct UnknownClass {
    pub name: String,
    pub users: Vec<String>,
    pub advice: Option<String>,
}

/// What to do about a class that the registry lacks.
pub fn advice(name: &str, role: &str, registry: &Registry) -> Option<String> {
    let name = &*modern(name);
    let of_storm = REPLACEMENTS.iter().filter(|_| name.starts_with("org.apache.storm."));
    if let Some((_, built_in)) = of_storm.into_iter().find(|(end, _)| name.ends_with(end)) {
        return Some(format!("use the built-in `{built_in}`"));
    }
    if let Some(feature) = missing_feature(name) {
        return Some(format!("build this program with the feature `{feature}` of the crate `gale`"));
    }
    let same_class = || registry.names().filter(|known| last_part(known) == last_part(name)).min();
    if let Some(meant) = near_miss(name, registry.names()).or_else(same_class) {
        return Some(format!("did you mean `{meant}`?"));
    }
    let advice = match role {
        "worker hook" => "Gale has no worker hooks; use a component's `prepare` and `cleanup`",
        "topology source" => "list the spouts, bolts and streams in this file, or build them in Rust",
        _ if !name.contains('.') => {
            let mut short = Vec::from_iter(registry.names().filter(|known| !known.contains('.')));
            short.retain(|known| registry.class(known).is_some_and(|class| class.maker.role() == role));
            short.sort_unstable();
            return Some(format!("known {role}s: `{}`", short.join("`, `")));
        }
        "component" if CONNECTOR_PACKAGES.iter().any(|package| name.starts_with(package)) => {
            "give its settings as `options` of the built-in connector"
        }
        _ => return None,
    };
    Some(advice.to_owned())
}

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

impl Refusal {
    /// The classes that the file names and the registry lacks, each once, in the file's order.
    pub fn unknown_classes(&self) -> impl Iterator<Item = &str> {
        self.classes.iter().map(|class| class.name.as_str())
    }

    pub(crate) fn into_result(self) -> Result<(), Self> {
        if self.classes.is_empty() && self.problems.is_empty() { Ok(()) } else { Err(self) }
    }
}

impl Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { classes, problems } = self;
        let is_java = classes.iter().any(|class| class.name.contains('.'));
        match (classes.len(), &problems[..]) {
            (0, [only]) => return formatter.write_str(only),
            (0, _) => write!(formatter, "it has {} faults:", problems.len())?,
            _ if is_java => formatter.write_str("these classes need a jar that has them and Flux:")?,
            _ => formatter.write_str("Gale does not know these classes:")?,
        }
        for UnknownClass { name, users, advice } in classes {
            write!(formatter, "\n  {name} ({})", users.join(", "))?;
            advice.iter().try_for_each(|advice| write!(formatter, ": {advice}"))?;
        }
        if classes.iter().any(|class| class.advice.is_none()) {
            write!(formatter, "\n{GENERAL_ADVICE}")?;
        }
        if !classes.is_empty() && !problems.is_empty() {
            formatter.write_str("\nAlso:")?;
        }
        problems.iter().try_for_each(|problem| write!(formatter, "\n  {problem}"))
    }
}
