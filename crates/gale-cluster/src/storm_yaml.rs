//! Finding and loading storm.yaml, and the `-c` that is laid over it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gale_model::config::Config;
use gale_model::keys;
use gale_model::yaml::{self, Document, YamlError};
use serde_json::Value;

/// The file that states each default, as a comment.
pub(crate) const SHIPPED: &str = include_str!("../../../config/storm.yaml");

/// Whose storm.yaml is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// A command's, for which `~/.storm` comes first.
    User,
    /// A daemon's, for which `$STORM_CONF_DIR` and the installation's `conf` come first.
    Cluster,
}

/// The file that applies when none is named, if there is one.
pub fn find(owner: Owner) -> Option<PathBuf> {
    let installation =
        std::env::current_exe().ok().and_then(|bin| Some(bin.parent()?.parent()?.join("conf")));
    let cluster = std::env::var_os("STORM_CONF_DIR").map(PathBuf::from).or(installation);
    let user = std::env::home_dir().map(|home| home.join(".storm"));
    let folders = match owner {
        Owner::User => [user, cluster],
        Owner::Cluster => [cluster, user],
    };
    folders.into_iter().flatten().map(|folder| folder.join("storm.yaml")).find(|path| path.exists())
}

/// The contents of a storm.yaml.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StormYaml {
    /// Its settings. As in Storm, the last of a repeated key wins.
    pub config: Config,
    /// Each key with its line, repeats included.
    pub lines: Vec<(String, usize)>,
}

impl StormYaml {
    /// Reads a file.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let mut bytes = Vec::new();
            File::open(path)?.take(yaml::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            anyhow::Ok(Self::parse(&bytes)?)
        };
        read().with_context(|| format!("cannot read the settings in {}", path.display()))
    }

    /// Parses a file's bytes.
    pub fn parse(bytes: &[u8]) -> Result<Self, YamlError> {
        let text = yaml::text(bytes)?;
        let Document { value, keys: lines } = yaml::document(&text)?;
        match value {
            Value::Null => Ok(Self::default()),
            Value::Object(settings) => Self { config: settings.into_iter().collect(), lines }.checked(),
            _ => Err(YamlError {
                line: yaml::first_content_line(&text),
                cause: "expected lines of the form `key: value`, with a space after the colon".to_owned(),
            }),
        }
    }

    fn checked(self) -> Result<Self, YamlError> {
        let swallowed = self.config.iter().find_map(|(key, value)| Some((key, keys::swallowed(key, value)?)));
        let Some((key, inner)) = swallowed else { return Ok(self) };
        Err(YamlError {
            line: self.lines.iter().rfind(|(given, _)| given == key).map(|&(_, line)| line),
            cause: format!(
                "`{inner}` has become part of the value of {key}; give it a line that is indented like the other \
                 keys, with a space after the colon"
            ),
        })
    }
}

/// The settings in `file`, or else in the user's. With no file at all, every setting has its default.
pub fn load(file: Option<&Path>) -> Result<Config> {
    let path = file.map(Path::to_owned).or_else(|| find(Owner::User));
    path.map_or_else(|| Ok(Config::new()), |path| Ok(StormYaml::read(&path)?.config))
}

/// The settings that `-c key=value` arguments give.
pub fn overrides(arguments: &[String]) -> Result<Config> {
    let mut config = Config::new();
    for argument in arguments {
        config.set_from_argument(argument)?;
    }
    Ok(config)
}

/// The value that each key has when it is not set, for showing.
pub fn defaults() -> Config {
    let uncommented = Vec::from_iter(SHIPPED.lines().filter_map(|line| line.strip_prefix("# "))).join("\n");
    StormYaml::parse(uncommented.as_bytes()).expect("the shipped file is sound").config
}
