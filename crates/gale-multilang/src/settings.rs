//! The keys that say how to talk to a child.

use std::time::Duration;

use gale_model::config::{Config, ConfigError};
use serde_json::Value;

use crate::protocol::Codec;

pub struct Settings {
    pub codec: Codec,
    /// How long a child may leave Gale without an answer.
    pub silence_limit: Duration,
    /// The same before its first message, which may follow slow imports.
    pub start_limit: Duration,
}

impl Settings {
    pub fn read(config: &Config) -> Result<Self, ConfigError> {
        let expected = || "`json` or `msgpack`".to_owned();
        let silence_limit = (config.seconds("topology.subprocess.timeout.secs")?)
            .or(config.seconds("supervisor.worker.timeout.secs")?);
        let start_limit = config.seconds("supervisor.worker.start.timeout.secs")?;
        Ok(Self {
            codec: config.read("topology.multilang.serializer", expected, codec)?.unwrap_or(Codec::Json),
            silence_limit: silence_limit.unwrap_or(Duration::from_secs(30)),
            start_limit: start_limit.unwrap_or(Duration::from_secs(120)),
        })
    }
}

/// Refuses now what would keep a child from starting later.
pub fn check(config: &Config) -> Result<(), ConfigError> {
    Settings::read(config).map(drop)
}

/// Storm's setting is the name of a Java class.
fn codec(name: &Value) -> Option<Codec> {
    let class = name.as_str()?.rsplit('.').next()?.to_lowercase();
    match class.trim_end_matches("serializer") {
        "json" => Some(Codec::Json),
        "msgpack" | "messagepack" => Some(Codec::MessagePack),
        _ => None,
    }
}
