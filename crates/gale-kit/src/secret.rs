//! Passwords and the like, which are never shown.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context as _, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::{self, Deserializer};

const MAX_FILE_BYTES: u64 = 1 << 20;
const FORMS: &str = "a secret is quoted text, `{env: NAME}` or `{file: PATH}`";

/// A secret, or where to find it. In YAML it is text, `{env: NAME}` or `{file: PATH}`.
///
/// A variable or file is read by the worker, so its contents never enter a package.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(Source);

#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    Env(String),
    File(PathBuf),
    #[serde(untagged)]
    Text(String),
}

impl Secret {
    /// The value of an environment variable.
    pub fn env(name: impl Into<String>) -> Self {
        Self(Source::Env(name.into()))
    }

    /// The text of a file, without a byte order mark or the line ends that follow it.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self(Source::File(path.into()))
    }

    /// The secret, if it was given as text, for checks that do no I/O.
    pub fn as_literal(&self) -> Option<&str> {
        if let Source::Text(text) = &self.0 { Some(text) } else { None }
    }

    /// Reads the secret. Call it for each connection, so that a changed file takes effect.
    pub fn reveal(&self) -> Result<String> {
        match &self.0 {
            Source::Text(text) => Ok(text.clone()),
            // The error of `var` would quote a value that is not UTF-8.
            Source::Env(name) => std::env::var_os(name)
                .with_context(|| format!("the environment variable `{name}` is not set"))?
                .into_string()
                .map_err(|_| anyhow!("the environment variable `{name}` is not UTF-8")),
            Source::File(path) => {
                let mut text = String::new();
                File::open(path)
                    .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text))
                    .with_context(|| format!("cannot read the secret in {}", path.display()))?;
                let fits = text.len() as u64 <= MAX_FILE_BYTES;
                ensure!(fits, "the secret in {} is over 1 MiB", path.display());
                Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
            }
        }
    }
}

/// Refuses a URL whose password a parser would take for a port or path, which errors may then quote.
pub fn check_url(url: &str) -> Result<()> {
    let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
    let after_host = after_scheme.find(['/', '?', '#']).map_or("", |end| &after_scheme[end..]);
    ensure!(
        !after_host.contains('@'),
        "the URL has an `@` after a `/`, `?` or `#`: percent-encode those, or use the option `password`"
    );
    Ok(())
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(Source::Text(text))
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Source::Text(_) => f.write_str("<secret>"),
            Source::Env(name) => write!(f, "<secret in ${name}>"),
            Source::File(path) => write!(f, "<secret in {}>", path.display()),
        }
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Serde's own errors quote what they found.
        Source::deserialize(deserializer).map(Self).map_err(|_| de::Error::custom(FORMS))
    }
}
