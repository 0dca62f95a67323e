//! Where a new project gets the `gale` crate, which is in no registry.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use url::Url;

#[derive(Debug, PartialEq)]
pub enum Sdk {
    Folder(PathBuf),
    Git { url: String, revision: Option<String> },
}

impl Sdk {
    /// The one that `--gale` names.
    pub fn named(source: &str) -> Result<Self> {
        let in_git = || git_url(source).map(|url| Self::Git { url, revision: None });
        Self::in_folder(source.as_ref()).or_else(in_git).with_context(|| {
            format!("--gale {source} is neither a folder with Gale's source nor a URL such as https://...")
        })
    }

    /// The one that this command came with, or was built from.
    pub fn of_this_command() -> Result<Self> {
        let prefix = std::env::current_exe()?.with_file_name("..");
        let recorded = || installed_from_git(&fs::read_to_string(prefix.join(".crates2.json")).ok()?);
        // An archive has the source around `bin/`, and a package has it under `share/`.
        Self::in_folder(&prefix.join("crates/gale"))
            .or_else(|| Self::in_folder(&prefix.join("share/gale")))
            .or_else(recorded)
            .or_else(Self::where_built)
            .context("Gale is in no registry, so say where its source is: --gale PATH or --gale GIT-URL")
    }

    /// The keys of its entry in a Cargo.toml. A JSON string is also one in TOML.
    pub fn dependency(&self) -> Result<String> {
        Ok(match self {
            Self::Folder(folder) => format!("path = {}", serde_json::to_string(folder)?),
            Self::Git { url, revision: None } => format!("git = {}", json!(url)),
            Self::Git { url, revision: Some(rev) } => format!("git = {}, rev = {}", json!(url), json!(rev)),
        })
    }

    fn in_folder(folder: &Path) -> Option<Self> {
        let candidates = [folder.join("crates/gale"), folder.into()];
        let is_gale = |manifest: String| manifest.lines().any(|line| line == r#"name = "gale""#);
        let found =
            candidates.into_iter().find(|it| fs::read_to_string(it.join("Cargo.toml")).is_ok_and(is_gale))?;
        found.canonicalize().ok().map(Self::Folder)
    }

    /// On another machine, anyone might have made a folder at the same path.
    #[cfg(feature = "portable")]
    fn where_built() -> Option<Self> {
        None
    }

    /// Cargo marks its own checkouts with `.cargo-ok`, and deletes them when it likes.
    #[cfg(not(feature = "portable"))]
    fn where_built() -> Option<Self> {
        let checkout = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
        Self::in_folder(checkout).filter(|_| !checkout.join(".cargo-ok").exists())
    }
}

/// Reads the record of `cargo install`, whose keys look like `gale-cli 0.1.0 (git+URL?branch=main#COMMIT)`.
fn installed_from_git(record: &str) -> Option<Sdk> {
    let record: Value = serde_json::from_str(record).ok()?;
    let installed_gale =
        |install: &Value| install["bins"].as_array().is_some_and(|bins| bins.contains(&json!("gale")));
    let (package, _) = record["installs"].as_object()?.iter().find(|(_, install)| installed_gale(install))?;
    let mut url = Url::parse(package.split_once(" (git+")?.1.strip_suffix(')')?).ok()?;
    let revision = url.fragment().map(str::to_owned);
    url.set_fragment(None);
    url.set_query(None);
    // A Cargo.toml gets committed, and over HTTP a user's name is often a token. A file's URL has neither.
    _ = url.set_password(None);
    if url.scheme() != "ssh" {
        _ = url.set_username("");
    }
    Some(Sdk::Git { url: url.into(), revision })
}

/// Cargo takes only real URLs, so git's `user@host:path` is made into one.
fn git_url(source: &str) -> Option<String> {
    if source.contains("://") {
        return Url::parse(source).is_ok().then(|| source.to_owned());
    }
    let (host, path) = source.split_once(':')?;
    if host.is_empty() || host.contains('/') || path.is_empty() {
        return None;
    }
    // A relative path starts in the user's home, except at the hosting services, where everyone is `git`.
    let home = if path.starts_with(['/', '~']) || host.starts_with("git@") { "" } else { "~/" };
    Url::parse(&format!("ssh://{host}/{home}{}", path.trim_start_matches('/'))).ok().map(Url::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gits_short_addresses_become_urls() {
        for (source, url) in [
            ("git@example.com:team/gale.git", Some("ssh://git@example.com/team/gale.git")),
            ("me@example.com:src/gale", Some("ssh://me@example.com/~/src/gale")),
            ("example.com:/srv/gale", Some("ssh://example.com/srv/gale")),
            ("file:///srv/gale", Some("file:///srv/gale")),
            ("./odd:name", None),
            ("example.com:", None),
            ("https://", None),
        ] {
            assert_eq!(git_url(source).as_deref(), url, "{source}");
        }
    }

    #[test]
    fn cargos_record_gives_the_commit_and_no_secret() {
        let read = |source: &str| {
            let installs = json!({
                "another 1.0.0 (git+https://example.com/another#def)": {"bins": ["another"]},
                format!("gale-cli 0.1.0 ({source})"): {"bins": ["gale", "gale-worker"]},
            });
            installed_from_git(&json!({"installs": installs}).to_string())
        };
        let at = |url: &str| Some(Sdk::Git { url: url.into(), revision: Some("abc".into()) });
        assert_eq!(read("git+file:///srv/gale?branch=next#abc"), at("file:///srv/gale"));
        assert_eq!(read("git+https://token:secret@example.com/gale#abc"), at("https://example.com/gale"));
        assert_eq!(read("git+ssh://git@example.com/gale#abc"), at("ssh://git@example.com/gale"));
        assert_eq!(read("path+file:///srv/gale/crates/gale-cli"), None);
    }
}
