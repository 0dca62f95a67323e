//! Storm's verbs that have no meaning here.

use clap::error::{ContextKind, ErrorKind};

/// What to say instead of a usage error, if that is about one of these.
pub fn explain(error: &clap::Error) -> Option<String> {
    let unknown =
        error.get(ContextKind::InvalidSubcommand).filter(|_| error.kind() == ErrorKind::InvalidSubcommand);
    let verb = unknown?.to_string();
    let reason = match verb.replace('-', "_").as_str() {
        "classpath" | "server_classpath" => {
            "the daemons have no JVM, and `gale jar` makes a jar's class path"
        }
        "repl" => "the daemons have no JVM; `gale list --json` and the gRPC API show the cluster's state",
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
