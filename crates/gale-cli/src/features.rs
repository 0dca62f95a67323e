//! What stands in for the parts that a reduced build leaves out.

use anyhow::{Error, anyhow};

/// The error of a verb that needs a feature which this build lacks.
#[allow(dead_code, reason = "a full build lacks none")]
pub fn missing(feature: &str) -> Error {
    anyhow!(
        "this `gale` was built without the feature `{feature}`; `make build` and releases have every feature"
    )
}

#[cfg(not(feature = "kafka"))]
pub mod offsets {
    #[derive(clap::Subcommand)]
    pub enum Verb {
        /// Needs a build with the feature `kafka`
        Offsets {
            #[arg(allow_hyphen_values = true, hide = true)]
            arguments: Vec<String>,
        },
    }

    impl Verb {
        pub async fn run(self, _: &crate::Settings) -> anyhow::Result<()> {
            Err(super::missing("kafka"))
        }
    }
}

#[cfg(not(feature = "flux"))]
pub mod yaml {
    use std::path::Path;

    use anyhow::Result;
    use gale_model::manifest::Description;

    pub fn compile<Flags>(_: &Flags, _: &Path, _: Option<&Path>, _: &Path) -> Result<Description> {
        Err(super::missing("flux"))
    }

    pub fn build(_: &Path) -> Result<gale::TopologyBuilder> {
        Err(super::missing("flux"))
    }
}

#[cfg(not(feature = "java"))]
pub mod java {
    use anyhow::Result;

    pub async fn run<A, B, C>(_: A, _: B, _: Option<std::time::Duration>, _: C) -> Result<()> {
        Err(super::missing("java"))
    }

    pub fn run_worker_if_java() -> Result<()> {
        let is_java = std::path::Path::new(gale_cluster::package::JAVA_ENTRY).exists();
        if is_java { Err(super::missing("java")) } else { Ok(()) }
    }
}
