//! The main process of a supervisor's container.

use std::process::Command;

use gale_tests::{Cluster, Signal, gale_command, is_alive, send, wait_until};

use crate::numbers::{self, NAME};

#[test]
fn workers_outlive_their_supervisors_crash_and_end_with_the_container() {
    let mut cluster = Cluster::start(&[1]);
    cluster.supervisors[0].stop(Signal::TERM);
    std::os::unix::fs::symlink(gale_command(), cluster.path("gale")).unwrap();
    let mut main = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/docker/keep-supervisor.sh"));
    main.env("PATH", format!("{}:/usr/bin:/bin", cluster.path("").display()));
    main.args(cluster.supervisors[0].command.get_args().filter(|argument| *argument != "supervisor").skip(1));
    let mut main = cluster.spawn(main);
    let tally = numbers::start(&cluster, 1, &[]);
    let before = cluster.running_workers(NAME, 1);

    let children = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", main.pid())).unwrap();
    send(children.trim().parse().unwrap(), Signal::KILL);
    main.wait_for_line("adopted a worker");
    tally.wait_for_progress();
    assert_eq!(cluster.running_workers(NAME, 1), before);

    assert!(main.stop(Signal::TERM).ok().starts_with("Killed the worker of numbers-"));
    wait_until("the worker to exit", || !is_alive(before[0].1));
}
