//! `gale new`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use gale_model::validate;

use super::sdk::Sdk;
use crate::show;

/// Each file's path in a project, with its contents from `$folder` of the repository.
macro_rules! files {
    ($folder:literal: $($path:literal),+) => {
        [$(($path, include_str!(concat!("../../../../", $folder, "/", $path)))),+]
    };
}

const RUST: [(&str, &str); 2] = files!("crates/gale-cli/templates/rust": "README.md", "src/main.rs");
const PYTHON: [(&str, &str); 7] = files!("examples/python-word-count":
    "README.md",
    "topology.yaml",
    "resources/count.py",
    "resources/lines.py",
    "resources/multilang.py",
    "resources/split.py",
    "resources/text.txt"
);

const JAVA: [(&str, &str); 3] =
    files!("examples/java-word-count": "README.md", "pom.xml", "src/main/java/WordCount.java");

/// The names under which the templates run where they are.
const RUST_NAME: &str = "new-topology";
const JAVA_NAME: &str = "java-word-count";
const PYTHON_NAME: &str = "python-word-count";

#[derive(Args)]
pub struct New {
    /// The folder to make. Its name becomes the topology's
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// The language of the spouts and bolts
    #[arg(long, value_enum, default_value = "rust")]
    lang: Language,
    /// For Rust: Gale's source, as a folder or a git URL [default: that which this command came from]
    #[arg(long, value_name = "PATH|URL")]
    gale: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Rust,
    Java,
    Python,
}

impl New {
    pub fn run(self) -> Result<()> {
        let name = self.folder.file_name().unwrap_or_default().to_string_lossy();
        check_name(&name)?;
        let named = |files: &[(&'static str, &str)], stand_in| {
            Vec::from_iter(files.iter().map(|(path, text)| (*path, text.replace(stand_in, &name))))
        };
        let java_command = format!("mvn --quiet package && gale local target/{name}.jar WordCount");
        let (files, command) = match self.lang {
            Language::Rust => {
                let own = [("Cargo.toml", self.cargo_toml(&name)?), (".gitignore", "/target\n".to_owned())];
                ([named(&RUST, RUST_NAME), own.into()].concat(), "cargo run")
            }
            Language::Java => {
                let own = [(".gitignore", "/target\n".to_owned())];
                ([named(&JAVA, JAVA_NAME), own.into()].concat(), &*java_command)
            }
            Language::Python => {
                let own = [(".gitignore", "__pycache__\n".to_owned())];
                ([named(&PYTHON, PYTHON_NAME), own.into()].concat(), "gale local topology.yaml")
            }
        };
        let folder = self.folder.display();
        let is_empty = || fs::read_dir(&self.folder).is_ok_and(|mut entries| entries.next().is_none());
        ensure!(!self.folder.exists() || is_empty(), "{folder} exists already; choose another name");
        for (path, text) in files {
            let path = self.folder.join(path);
            let written = fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(&path, text));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        show::say(format!("Made {folder}. In that folder, run: {command}"));
        Ok(())
    }

    fn cargo_toml(&self, name: &str) -> Result<String> {
        ensure!(
            !["gale", "build", "deps", "examples", "incremental"].contains(&name),
            "Cargo cannot build a project called `{name}` that uses Gale; choose another name"
        );
        let sdk = self.gale.as_deref().map_or_else(Sdk::of_this_command, Sdk::named)?;
        let text = format!(
            include_str!("../../templates/rust/Cargo.toml.in"),
            name = name,
            gale = sdk.dependency()?
        );
        // Only where it is needed, since it confuses `cargo add` about a dependency's relative path.
        let is_nested =
            std::path::absolute(&self.folder)?.ancestors().any(|it| it.join("Cargo.toml").exists());
        Ok(if is_nested {
            text + "\n# Lets this project build inside another's folder.\n[workspace]\n"
        } else {
            text
        })
    }
}

/// What suits a topology, a crate and a command line alike.
fn check_name(name: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    ensure!(
        is_plain && name.starts_with(|first: char| first.is_ascii_alphabetic()),
        "a project's name starts with a letter, and has only letters, digits, `-` and `_`"
    );
    Ok(validate::check_name(name)?)
}
