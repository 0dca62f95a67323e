//! A worker's JVM options and class path, from Storm's settings.

use gale_model::config::{Config, ConfigError, items};

const DEFAULT_HEAP_MB: u32 = 768;
/// The `java` launcher takes these as two words, and an embedded JVM only as one, joined by `=`.
const TWO_WORDS: [&str; 4] = ["--add-opens", "--add-exports", "--add-modules", "--add-reads"];
/// Only the launcher knows these, and they choose what is the default anyway.
const LAUNCHER_ONLY: [&str; 3] = ["-server", "-client", "-d64"];

/// The options of the worker on this port.
pub fn of_worker(config: &Config, topology_id: &str, port: u16) -> Result<Vec<String>, ConfigError> {
    let heap_mb = config.integer("worker.heap.memory.mb", 1..=u32::MAX)?.unwrap_or(DEFAULT_HEAP_MB);
    let given = [
        texts(config, "worker.childopts").or(Some(vec!["-Xmx%HEAP-MEM%m".into()])),
        texts(config, "topology.worker.childopts"),
        texts(config, "topology.worker.gc.childopts").or_else(|| texts(config, "worker.gc.childopts")),
    ];
    let text = given.into_iter().flatten().flatten().collect::<Vec<_>>().join(" ");
    let text = (text.replace("%HEAP-MEM%", &heap_mb.to_string()).replace("%TOPOLOGY-ID%", topology_id))
        .replace("%WORKER-ID%", &format!("{topology_id}-{port}"))
        .replace("%WORKER-PORT%", &port.to_string())
        .replace("%ID%", &port.to_string());
    Ok(split(&text))
}

/// The entries of `topology.classpath`.
pub fn extra_class_path(config: &Config) -> Vec<String> {
    let lists = texts(config, "topology.classpath").unwrap_or_default();
    lists.iter().flat_map(|list| list.split(':')).filter(|it| !it.is_empty()).map(str::to_owned).collect()
}

/// A setting that is one text or a list of them.
fn texts(config: &Config, key: &str) -> Option<Vec<String>> {
    let value = config.raw(key).filter(|value| !value.is_null())?;
    let all = if value.is_string() { vec![value.clone()] } else { items(value) };
    Some(all.iter().filter_map(|item| item.as_str()).map(str::to_owned).collect())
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
        let options =
            |config| of_worker(&serde_json::from_value(config).unwrap(), "t-1", 6700).unwrap().join(" ");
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
