//! Storm's settings for the JVM of a jar's worker.

use serde_json::Value;

use crate::config::{Config, ConfigError};

const DEFAULT_HEAP_MB: u32 = 768;
/// The `java` launcher takes these as two words, and an embedded JVM only as one, joined by `=`.
const TWO_WORDS: [&str; 4] = ["--add-opens", "--add-exports", "--add-modules", "--add-reads"];
/// Only the launcher knows these, and they choose what is the default anyway.
const LAUNCHER_ONLY: [&str; 3] = ["-server", "-client", "-d64"];

/// How a worker's JVM is started.
pub struct JvmSettings {
    /// The options, with the placeholders that differ between workers.
    options: String,
    /// What follows the topology's own jars.
    pub class_path: Vec<String>,
}

impl JvmSettings {
    /// Reads them, and checks the settings that Java reads for itself.
    pub fn read(config: &Config) -> Result<Self, ConfigError> {
        let heap_mb = config.integer("worker.heap.memory.mb", 1..=u32::MAX)?.unwrap_or(DEFAULT_HEAP_MB);
        let given = [
            texts(config, "worker.childopts")?.or(Some(vec!["-Xmx%HEAP-MEM%m".into()])),
            texts(config, "topology.worker.childopts")?,
            texts(config, "topology.worker.gc.childopts")?.or(texts(config, "worker.gc.childopts")?),
        ];
        let options = Vec::from_iter(given.into_iter().flatten().flatten()).join(" ");
        let lists = texts(config, "topology.classpath")?.unwrap_or_default();
        let class_path = lists.iter().flat_map(|list| list.split(':')).filter(|entry| !entry.is_empty());
        config.flag("topology.fall.back.on.java.serialization")?;
        let is_class = |entry: &Value| entry.is_string() || entry.is_object();
        let classes = |all: &Value| {
            all.as_array().map_or(all.is_object(), |all| all.iter().all(is_class)).then_some(())
        };
        config.read("topology.kryo.register", || "a list of classes".to_owned(), classes)?;
        Ok(Self {
            options: options.replace("%HEAP-MEM%", &heap_mb.to_string()),
            class_path: class_path.map(str::to_owned).collect(),
        })
    }

    /// The options of the worker on this port.
    pub fn options(&self, topology_id: &str, port: u16) -> Vec<String> {
        let text =
            (self.options.replace("%WORKER-PORT%", "%ID%").replace("%WORKER-ID%", "%TOPOLOGY-ID%-%ID%"))
                .replace("%ID%", &port.to_string());
        // A topology's name may hold spaces, so it is filled in last.
        split(&text).iter().map(|option| option.replace("%TOPOLOGY-ID%", topology_id)).collect()
    }
}

fn texts(config: &Config, key: &str) -> Result<Option<Vec<String>>, ConfigError> {
    let read = |value: &Value| {
        let all = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        all.iter().map(|item| item.as_str().map(str::to_owned)).collect()
    };
    config.read(key, || "text, or a list of texts".to_owned(), read)
}

/// The options in a launcher's command line.
pub fn split(text: &str) -> Vec<String> {
    let mut words = text.split_whitespace().filter(|word| !LAUNCHER_ONLY.contains(word));
    let next = || {
        let word = words.next()?;
        Some(if TWO_WORDS.contains(&word) { format!("{word}={}", words.next()?) } else { word.to_owned() })
    };
    std::iter::from_fn(next).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn storms_settings_become_options_that_an_embedded_jvm_takes() {
        let read = |config| JvmSettings::read(&serde_json::from_value(config).unwrap()).unwrap();
        let options = |config| read(config).options("t-1", 6700).join(" ");
        assert_eq!(options(json!({})), "-Xmx768m");
        assert_eq!(options(json!({"worker.heap.memory.mb": 64, "worker.childopts": null})), "-Xmx64m");
        assert_eq!(
            options(json!({
                "worker.childopts": "-server  -Xms%HEAP-MEM%m -Dp=%ID%,%TOPOLOGY-ID%",
                "topology.worker.childopts": ["--add-opens java.base/java.util=ALL-UNNAMED", "-Da=b,c"],
                "worker.gc.childopts": "-XX:+UseG1GC",
                "topology.worker.gc.childopts": "-XX:+UseSerialGC",
            })),
            "-Xms768m -Dp=6700,t-1 --add-opens=java.base/java.util=ALL-UNNAMED -Da=b,c -XX:+UseSerialGC"
        );
    }
}
