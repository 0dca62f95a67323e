//! Storm's command lines that have no meaning here.

use clap::error::{ContextKind, ErrorKind};

use crate::code::flux_file;

/// What to say instead of a usage error, if that is about one of these.
pub fn explain(error: &clap::Error) -> Option<String> {
    verb(error).or_else(|| main_class().filter(|_| error.use_stderr()))
}

/// The flags in `jar X.jar CLASS --flag` are the class's own.
fn main_class() -> Option<String> {
    let words = Vec::from_iter(std::env::args_os().map(|word| word.to_string_lossy().into_owned()));
    words.array_windows().find_map(|[verb, jar, class]| {
        let runs_a_jar = ["jar", "submit", "local"].contains(&&**verb) && jar.ends_with(".jar");
        let is_own_class = !class.starts_with('-') && !class.ends_with(".Flux");
        let refusal = (runs_a_jar && is_own_class).then(|| flux_file(jar.as_ref(), &[]))?.err()?;
        Some(refusal.to_string())
    })
}

fn verb(error: &clap::Error) -> Option<String> {
    let unknown =
        error.get(ContextKind::InvalidSubcommand).filter(|_| error.kind() == ErrorKind::InvalidSubcommand);
    let verb = unknown?.to_string();
    let reason = match verb.replace('-', "_").as_str() {
        "classpath" | "server_classpath" => "there is no JVM, and a topology is one executable or YAML file",
        "repl" => "there is no JVM; `gale list --json` and the gRPC API show the cluster's state",
        "blobstore" => "files travel in a package's resources/, and `gale submit --replace` updates them",
        "upload_credentials" => {
            "there are no Kerberos tickets to renew; `gale init` renews the cluster's credentials"
        }
        "pacemaker" => "workers report straight to nimbus, so no heartbeat daemon is needed",
        "heartbeats" => "heartbeats are not stored; `gale list --json` shows each worker's state",
        "admin" => "`gale kill` removes a corrupt topology too, and `etcdctl` takes the place of zk_cli",
        "shell" => "describe a topology of scripts in a YAML file, and give that to `gale submit`",
        "sql" => "there is no Storm SQL; write the topology in Rust or YAML",
        _ => return None,
    };
    Some(format!("Storm's `{verb}` has no meaning in Gale: {reason}"))
}
