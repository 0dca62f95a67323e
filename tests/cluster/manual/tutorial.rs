//! Follows docs/tutorial.md in one shell, on free ports.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use gale_tests::{Cluster, free_port, gale_command, wait_until};
use serde_json::json;

use super::page::{Block, Page, REPOSITORY};

/// Commands are run, a Rust block is written to the file that its first line names, and commands that are followed
/// by their output are repeated until they print it.
fn script(blocks: &[Block]) -> String {
    let mut script = String::new();
    for (index, Block { kind, code }) in blocks.iter().enumerate() {
        let output = blocks.get(index + 1).filter(|next| next.kind == "text");
        script += &match (&**kind, output) {
            // On a loaded machine, nimbus may take longer to start than a command waits for it.
            ("sh", None) => code.replace("gale submit", "until gale list; do sleep 0.2; done\ngale submit"),
            ("sh", Some(output)) => {
                format!("until diff - <({code}) <<'END'\n{}END\ndo sleep 0.2; done\n", output.code)
            }
            ("text", _) => format!("echo 'step {index} is done' >&2\n"),
            _ => format!("cat > {} <<'END'\n{code}END\n", &code.lines().next().unwrap()["// ".len()..]),
        };
    }
    script
}

#[test]
fn the_tutorial_does_what_it_says() {
    let here = Cluster::plan_dev(&["ui.port", "drpc.port", "drpc.http.port", "drpc.invocations.port"]);
    let blocks = Page::read("docs/tutorial.md").blocks();
    here.configure("supervisor.slots.ports", json!([(); 4].map(|()| free_port())));
    fs::create_dir(here.path("bin")).unwrap();
    symlink(gale_command(), here.path("bin/gale")).unwrap();
    symlink(format!("{REPOSITORY}/tests/cluster/manual/cargo.sh"), here.path("bin/cargo")).unwrap();

    let [client, peer] = [here.etcd_endpoints[0].clone(), format!("127.0.0.1:{}", free_port())];
    let [client, peer] = [client, peer].map(|address| format!("http://{address}"));
    let mut bash = Command::new("bash");
    bash.args(["-exc", &script(&blocks)]).env("STORM_CONF_DIR", here.path("")).env("HOME", here.path(""));
    bash.env("PATH", format!("{}:{}", here.path("bin").display(), std::env::var("PATH").unwrap()));
    bash.env("RUSTC", Path::new(env!("CARGO")).with_file_name("rustc"));
    bash.env("LIBRARIES", std::env::current_exe().unwrap().with_file_name("")).env("LC_ALL", "C");
    bash.envs([("ETCD_LISTEN_CLIENT_URLS", &client), ("ETCD_ADVERTISE_CLIENT_URLS", &client)]);
    bash.env("ETCD_LISTEN_PEER_URLS", peer);
    let mut reader = here.spawn(bash);
    // Each step has the patience of a whole test.
    for (index, _) in blocks.iter().enumerate().filter(|(_, block)| block.kind == "text") {
        let line = format!("step {index} is done");
        wait_until(&line, || !reader.is_running() || reader.stderr().contains(&line));
    }
    reader.finish().ok();
}
