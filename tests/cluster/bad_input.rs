//! Each mistake gets one clear message, kills no daemon, and leaves nothing half submitted.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use gale_model::graph::{Grouping, Input, Kind};
use gale_tests::{Cluster, Process, free_port, occupy, program};

use crate::packages::{SHELL, manifest, pack, submit_script};

/// The length of the frame that holds a package's version.
const VERSION_FRAME: usize = 24;

/// A sound package with one more file, at a path that the writer would never use.
fn with_entry(package: &[u8], path: &str) -> Vec<u8> {
    let tar = zstd::decode_all(&package[VERSION_FRAME..]).unwrap();
    let mut builder = tar::Builder::new(tar[..tar.len() - 1024].to_vec());
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_size(1);
    header.set_cksum();
    builder.append(&header, &b"x"[..]).unwrap();
    [&package[..VERSION_FRAME], &zstd::encode_all(&builder.into_inner().unwrap()[..], 1).unwrap()].concat()
}

#[test]
fn wrong_packages_graphs_and_settings_are_refused() {
    let mut cluster = Cluster::start(&[1]);
    let sound = pack(&manifest("t", ""), SHELL.as_ref());
    let mut miswired = manifest("t", "");
    let bolt = &mut miswired.topology.graph.components[1];
    bolt.kind = Kind::Bolt;
    let input = Input { component: "fiev".into(), stream: "default".into(), grouping: Grouping::Shuffle };
    bolt.inputs.push(input);
    let mut foreign = manifest("t", "");
    foreign.program.as_mut().unwrap().platform = "s390x-linux".into();
    let mainframe = b"\x7fELF\x02\x02\x01\0\0\0\0\0\0\0\0\0\0\x03\0\x16";
    fs::write(cluster.path("mainframe"), mainframe).unwrap();
    let cases = [
        (sound[..sound.len() / 2].to_vec(), "cut off"),
        (sound[..10].to_vec(), "cut off"),
        (with_entry(&sound, "../../../../../escaped"), "outside the package's folder"),
        (pack(&miswired, SHELL.as_ref()), "unknown component `fiev`"),
        (pack(&foreign, &cluster.path("mainframe")), "the package is for s390x-linux"),
        (mainframe.to_vec(), "is for s390x-linux"),
        (b"PK\x03\x04".to_vec(), "a jar or zip file"),
        (Vec::new(), "is empty"),
    ];
    for (bytes, expected) in cases {
        fs::write(cluster.path("given"), bytes).unwrap();
        cluster.gale(["submit", "given"]).refused(expected);
    }
    fs::write(cluster.path("given"), sound).unwrap();
    cluster.gale(["submit", "given", "-c", "topology.workers=many"]).refused("`topology.workers` must be");
    cluster.gale(["submit", "given", "-c", "topology.name=a/b"]).refused("may not contain '/'");
    cluster.gale(["submit", "given", "-c", "topology.workers"]).refused("key=value");
    cluster.gale(["submit", "given", "--", "more"]).refused("arguments and files are fixed");
    cluster.gale(["submit", "absent"]).refused("cannot read absent");
    cluster.gale(["submit", "/bin/true"]).refused("never called `gale::run`");
    cluster.gale(["submit", "/bin/false"]).refused("instead of describing its topology");
    for verb in ["activate", "deactivate", "kill"] {
        cluster.gale([verb, "t"]).refused("no topology is named `t`");
    }
    cluster.assert_empty();
    assert!(!cluster.path("escaped").exists());
    assert!(cluster.nimbuses.iter_mut().chain(&mut cluster.supervisors).all(Process::is_running));
}

#[test]
fn of_several_submits_under_one_name_exactly_one_wins() {
    let cluster = Cluster::start(&[]);
    fs::write(cluster.path("given"), pack(&manifest("t", ""), SHELL.as_ref())).unwrap();
    let submits = [(); 4].map(|()| cluster.spawn(cluster.command(["submit", "given"])));
    let (won, lost): (Vec<_>, Vec<_>) =
        submits.into_iter().map(|mut submit| submit.finish()).partition(|o| o.status.success());
    assert_eq!(won.len(), 1);
    lost.iter().for_each(|outcome| outcome.refused("`t` already exists"));
    cluster.gale(["kill", "-i", "unknown", "t"]).stdout.find("t was killed").unwrap();
    cluster.assert_empty();
}

#[test]
fn a_daemon_with_a_taken_port_or_a_wrong_setting_says_so_and_exits() {
    let (cluster, port) = (Cluster::plan(0, 1), free_port());
    let _other_program = occupy(port);
    for daemon in ["nimbus", "supervisor"] {
        let taken = format!("{daemon}.thrift.port={port}");
        cluster.gale([daemon, "-c", &taken]).refused(&format!("port {port} is already in use"));
        cluster.gale([daemon, "-c", "storm.local.hostname=0.0.0.0"]).refused("loopback");
        let free = format!("{daemon}.thrift.port={}", free_port());
        cluster
            .gale([daemon, "-c", &free, "-c", "storm.local.dir=storm.yaml"])
            .refused("see storm.local.dir");
    }
    cluster.gale(["supervisor", "-c", "supervisor.slots.ports=[1,1]"]).refused("supervisor.slots.ports");
    fs::write(cluster.path("broken.yaml"), "a: 1\nb: [\n").unwrap();
    cluster.gale(["nimbus", "--config", "broken.yaml"]).refused("line");
    cluster.gale(["list", "--config", "absent.yaml"]).refused("absent.yaml");
}

#[test]
fn an_unreachable_nimbus_or_etcd_is_named_and_the_daemons_wait_for_it() {
    let mut cluster = Cluster::plan(1, 1);
    cluster.gale(["list"]).refused(&format!("cannot reach nimbus at 127.0.0.1:{}", cluster.nimbus_ports[0]));
    cluster.nimbuses[0].start();
    let no_etcd = format!("cannot reach etcd at {}", cluster.etcd_endpoints[0]);
    cluster.nimbuses[0].wait_for_line(&no_etcd);
    cluster.gale(["list"]).refused(&no_etcd);

    cluster.start_daemons();
    submit_script(&cluster, "t", "", &[]);
    assert_eq!(cluster.nimbuses[0].stderr().matches(&no_etcd).count(), 1);
}

/// Sends something that no protocol of Gale's starts with, and waits to be hung up on.
pub fn send_junk(port: u16) {
    let mut random = fastrand::Rng::with_seed(port.into());
    let noise: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(4096).collect();
    for junk in [
        &b"GET / HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\nUser-Agent: a-health-check\r\n\r\n"[..],
        &[0xff; 4096],
        &noise,
    ] {
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        let _ = stream.write_all(junk);
        let _ = stream.shutdown(std::net::Shutdown::Write);
        let _ = stream.read_to_end(&mut Vec::new());
    }
}

#[test]
fn junk_on_a_daemons_port_harms_nothing() {
    let mut cluster = Cluster::start(&[1]);
    send_junk(cluster.nimbus_ports[0]);
    send_junk(cluster.supervisor_ports[0][0]);
    cluster.assert_empty();
    assert!(cluster.supervisors[0].is_running());
}

#[test]
fn wiring_that_a_bolt_cannot_use_is_refused_before_anything_runs() {
    let cluster = Cluster::plan(0, 0);
    let outcome =
        cluster.gale(["submit", "--dry-run", &program("kept-sums"), "--", "1", "1", "1", "--miswired"]);
    let cause = "component `sum`: stream `default` of `numbers` has no field `weight`";
    assert!(!outcome.status.success() && outcome.stderr.contains(cause), "{outcome:#?}");

    let lacks_it = "has no field `wrod`";
    for (class, options, cause) in [
        ("window-sum", "{length: 1s, field: wrod}", lacks_it),
        ("window-top", "{n: 3, item: [wrod]}", lacks_it),
        ("file-bolt", "{path: out, fields: [wrod]}", lacks_it),
        ("file-bolt", "{path: out, partition: '{wrod}'}", lacks_it),
        ("json-parse", "{fields: [a], input_field: wrod}", lacks_it),
        ("json-write", "{keep: [wrod]}", lacks_it),
        ("window-count", "{length: 1s, key: [wrod]}", "needs a fields grouping by just that"),
        ("window-count", "{length: 1s, key: [word, wrod]}", "needs a fields grouping by just that"),
    ] {
        let yaml = format!(
            "name: wrong
spouts: [{{id: names, className: test-word-spout}}]
bolts: [{{id: last, className: {class}, options: {options}}}]
streams: [{{from: names, to: last, grouping: {{type: FIELDS, args: [word]}}}}]"
        );
        fs::write(cluster.path("wrong.yaml"), yaml).unwrap();
        cluster.gale(["submit", "--dry-run", "wrong.yaml"]).refused(cause);
    }
}
