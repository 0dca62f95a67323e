//! Loading storm.yaml and laying `-c` over it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use gale_model::config::Config;
use serde_json::Value;

/// Reads `file`, or else the first that exists of `$STORM_CONF_DIR/storm.yaml` and `~/.storm/storm.yaml`.
/// With no file at all, every setting has its default.
pub fn load(file: Option<&Path>) -> Result<Config> {
    let Some(path) = file.map(Path::to_owned).or_else(default_file) else { return Ok(Config::new()) };
    let read = || parse(&std::fs::read_to_string(&path)?);
    read().with_context(|| format!("cannot read the settings in {}", path.display()))
}

fn default_file() -> Option<PathBuf> {
    let folders = [
        std::env::var_os("STORM_CONF_DIR").map(PathBuf::from),
        std::env::home_dir().map(|h| h.join(".storm")),
    ];
    folders.into_iter().flatten().map(|folder| folder.join("storm.yaml")).find(|path| path.exists())
}

/// Parses the text of a storm.yaml. As in Storm, the last of a repeated key wins.
pub fn parse(text: &str) -> Result<Config> {
    match yaml_serde::from_str(text.trim_start_matches('\u{feff}'))? {
        Value::Null => Ok(Config::new()),
        Value::Object(settings) => Ok(settings.into_iter().collect()),
        _ => bail!("expected lines of the form `key: value`, with a space after the colon"),
    }
}

/// The settings that `-c key=value` arguments give.
pub fn overrides(arguments: &[String]) -> Result<Config> {
    let mut config = Config::new();
    for argument in arguments {
        config.set_from_argument(argument)?;
    }
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_as_people_write_them_load() {
        for empty in ["", "# nothing yet\n", "---\n"] {
            assert_eq!(parse(empty).unwrap(), Config::new());
        }
        let config = parse("\u{feff} a.b: 1\r\n a.b: 2\r\n list:\r\n  - x\r\n").unwrap();
        assert_eq!(config, Config::from_iter([("a.b", Value::from(2)), ("list", Value::from(["x"]))]));
    }

    #[test]
    fn broken_files_are_refused_with_the_place_or_the_cure() {
        assert!(parse("a: 1\nb: [1\nc: 2\n").unwrap_err().to_string().contains("line"));
        assert!(parse("nimbus.thrift.port:6627").unwrap_err().to_string().contains("space after the colon"));
    }
}
