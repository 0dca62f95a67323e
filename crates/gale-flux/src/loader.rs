//! Reading a Flux file and those that it includes.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gale_engine::TopologyBuilder;
use gale_model::format::Versioned;
use gale_model::yaml;

use crate::definition::Include;
use crate::placeholders::Variables;
use crate::{Definition, Registry, preflight, properties, reader};

const MAX_INCLUDES: usize = 256;
/// What a file and its includes may come to, with their aliases and placeholders expanded.
const MAX_DEFINITION_MIB: usize = 16;

/// Reads Flux files, with the values of their placeholders.
pub struct Loader<'a> {
    registry: &'a Registry,
    variables: Variables,
    class_path: Option<PathBuf>,
}

/// A file that names only what the registry has.
pub struct Loaded {
    /// The topology, ready to run.
    pub topology: TopologyBuilder,
    /// The same as data, from which [`Registry::build`] makes it again.
    pub definition: Definition,
    /// What was read but has no effect.
    pub warnings: Vec<String>,
}

impl<'a> Loader<'a> {
    /// A loader for files that name this registry's components.
    pub fn new(registry: &'a Registry) -> Self {
        Self { registry, variables: Variables::default(), class_path: None }
    }

    /// Fills in `${key}` from a `.properties` file, as `--filter` does.
    pub fn filter(&mut self, path: impl AsRef<Path>) -> Result<&mut Self> {
        let path = path.as_ref();
        let properties = read_text(path).and_then(|text| properties::parse(&text));
        self.variables.properties =
            Some(properties.with_context(|| format!("cannot read {}", path.display()))?);
        Ok(self)
    }

    /// Fills in `${ENV-NAME}` from these variables. With `std::env::vars()` it is `--env-filter`.
    pub fn env_filter(&mut self, variables: impl IntoIterator<Item = (String, String)>) -> &mut Self {
        self.variables.environment = Some(variables.into_iter().collect());
        self
    }

    /// The folder that is searched first for an include with `resource: true`.
    pub fn class_path(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.class_path = Some(folder.into());
        self
    }

    /// Reads a file and builds its topology. If the file can be read but not run, the error is a
    /// [`Refusal`](crate::Refusal).
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Loaded> {
        let path = path.as_ref();
        let inside = self.class_path.as_ref().and_then(|folder| path.strip_prefix(folder).ok());
        let name = inside.unwrap_or(path).display();
        let text = read_text(path).with_context(|| format!("cannot read {name}"))?;
        self.load_text(&text, path).with_context(|| name.to_string())
    }

    fn load_text(&self, text: &str, path: &Path) -> Result<Loaded> {
        let mut bytes = 0;
        let mut count = |part: &Definition| {
            bytes += part.encode().len();
            ensure!(bytes <= MAX_DEFINITION_MIB << 20, "it expands to more than {MAX_DEFINITION_MIB} MiB");
            Ok(())
        };
        let mut definition = self.parse(text)?;
        count(&definition)?;
        let (mut problems, mut warnings) = (Vec::new(), Vec::new());
        ensure!(definition.includes.len() <= MAX_INCLUDES, "it has more than {MAX_INCLUDES} includes");
        for include in std::mem::take(&mut definition.includes) {
            match self.find(&include, path).and_then(|path| self.parse(&read_text(&path)?)) {
                Ok(included) => {
                    count(&included)?;
                    let ignored = [
                        ("includes", !included.includes.is_empty()),
                        ("workerHooks", !included.worker_hooks.is_empty()),
                        ("topologySource", included.topology_source.is_some()),
                    ];
                    for (key, _) in ignored.into_iter().filter(|(_, is_given)| *is_given) {
                        warnings
                            .push(format!("as in Flux, `{key}` in the included {} is ignored", include.file));
                    }
                    definition.merge(included, include.overrides);
                }
                Err(error) => problems.push(format!("cannot include {}: {error:#}", include.file)),
            }
        }
        preflight::check(&definition, self.registry, problems)?;
        Ok(Loaded { topology: self.registry.build(&definition)?, definition, warnings })
    }

    fn parse(&self, text: &str) -> Result<Definition> {
        Ok(reader::read(&self.variables.parse(text)?)?)
    }

    /// Flux looks in the working directory or on the class path. The including file's folder comes after those.
    fn find(&self, include: &Include, including: &Path) -> Result<PathBuf> {
        let beside = including.with_file_name("");
        let (file, folders, places) = if include.resource {
            // In a Maven project, src/main/resources becomes the class path.
            let maven = beside.ancestors().find(|folder| folder.ends_with("resources")).map(Path::to_owned);
            let near = [beside.clone(), beside.join("resources")];
            let folders = self.class_path.iter().cloned().chain(maven).chain(near);
            let file = include.file.trim_start_matches('/');
            (file, folders.collect(), "beside the topology nor in its resources/")
        } else {
            (&*include.file, vec![PathBuf::new(), beside], "in the working directory nor beside the topology")
        };
        let found = folders.into_iter().map(|folder| folder.join(file)).find(|path| path.is_file());
        found.with_context(|| format!("it is neither {places}"))
    }
}

impl Registry {
    /// The topology of a Flux file. A [`Loader`] can also fill in placeholders.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<TopologyBuilder> {
        Ok(Loader::new(self).load(path)?.topology)
    }

    /// The topology of a Flux file's text, such as that of `include_str!`.
    pub fn parse(&self, text: &str) -> Result<TopologyBuilder> {
        Ok(Loader::new(self).load_text(&yaml::text(text.as_bytes())?, "".as_ref())?.topology)
    }
}

fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(yaml::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(yaml::text(&bytes)?.into_owned())
}
