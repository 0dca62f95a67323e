//! Logs through the UI, the log viewer and `gale logs`.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;

use gale_tests::web::Web;
use gale_tests::{Cluster, assert_says, wait_until};
use serde_json::json;

use super::http::{Client, pick};
use crate::numbers::{self, NAME};

/// The cluster's running topology's first worker's log: its name, and the file as that worker has it open.
fn first_log(cluster: &Cluster, workers: usize) -> (String, File) {
    let port = cluster.running_workers(NAME, workers)[0].0;
    let name = format!("{}/{port}/worker.log", cluster.id_of(NAME));
    let file = File::options().append(true).open(cluster.path("logs/workers-artifacts").join(&name)).unwrap();
    (name, file)
}

#[test]
fn both_servers_show_search_and_send_logs_and_nothing_else() {
    let cluster = Cluster::start(&[1]);
    numbers::start(&cluster, 1, &[]);
    let (name, mut file) = first_log(&cluster, 1);
    let on_disk = cluster.path("logs/workers-artifacts").join(&name);
    write!(file, "{}\nneedle <script>\nhay\nneedle é\n", "x".repeat(3 << 20)).unwrap();
    symlink(cluster.path("storm.yaml"), on_disk.with_added_extension("1")).unwrap();
    let (ui, logviewer) = (Web::ui(&cluster, &[]), Web::logviewer(&cluster, &[]));
    let (topology, text) = (name.split('/').next().unwrap(), fs::read_to_string(&on_disk).unwrap());

    for api in [&ui, &logviewer].map(|server| Client::at(&format!("{}/api/v1", server.url))) {
        assert_eq!(api.json(&format!("/listLogs?topoId={topology}")), json!([name]));
        assert!(api.get(&format!("/download?file={name}")).ok().starts_with(&text));
        let page = api.get(&format!("/log?file={name}&grep=needle")).ok();
        assert!(page.contains(">needle &lt;script&gt;\nneedle é\n<") && !page.contains("<script"), "{page}");
        assert!(api.get(&format!("/log?file={name}&start=0&length=99999999")).ok().contains("x\nneedle"));
        assert!(api.get("/daemonlog?file=nimbus.log").ok().contains("this nimbus leads"));

        let first = api.json(&format!("/search?file={name}&search-string=needle&num-matches=1"));
        assert_eq!(
            pick(&first, "isDaemon matches/0/byteOffset nextByteOffset"),
            json!(["no", text.find("needle"), text.rfind("needle")])
        );
        assert_says(Client::follow(&first["matches"][0]["logviewerURL"]), &["needle"]);
        let deep = api.json(&format!("/deepSearch/{topology}?search-string=needle&num-matches=5"));
        assert_eq!(
            pick(&deep, "0/matches/0/fileName 0/matches/0/matches/1/matchString"),
            json!([name, "needle"])
        );
        api.get(&format!("/search?file={name}&search-string=")).refused(400, "1 to 1024 bytes");
        assert_eq!(api.get(&format!("/log?file={name}&start=x")).status, 400);
        let absolute = cluster.path("storm.yaml").display().to_string();
        for outside in ["../storm.yaml", "..%2Fstorm.yaml", &absolute, &format!("{name}.1")] {
            for path in ["log", "download", "daemondownload", "search"] {
                api.get(&format!("/{path}?search-string=a&file={outside}")).refused(404, "there is no log");
            }
        }
    }

    let api = Client::at(&format!("{}/api/logs", ui.url));
    let source =
        api.json(&format!("/files?topology={topology}"))["files"][0]["source"].as_str().unwrap().to_owned();
    let which = format!("source={source}&file={name}");
    let tail = api.json(&format!("/read?{which}"));
    assert!(tail["text"].as_str().unwrap().starts_with("needle <script>\n"));
    file.write_all(b"later\n").unwrap();
    let next = api.json(&format!("/read?{which}&start={}&mark={}", tail["end"], tail["mark"]));
    assert!(next["start"] == tail["end"] && next["text"].as_str().unwrap().contains("later\n"));
    assert_eq!(
        pick(&api.json(&format!("/search?{which}&text=script")), "matches/0/before matches/0/after next"),
        json!(["needle <", ">", null])
    );
    assert_eq!(api.json(&format!("/read?source={source}"))["file"], "supervisor.log");
    api.get(&format!("/read?source=127.0.0.1:{}", logviewer.port)).refused(404, "no supervisor or nimbus");
}

#[test]
fn gale_logs_follows_every_worker_through_a_rotation_to_the_topologys_end() {
    let mut cluster = Cluster::start(&[]);
    cluster.gale(["logs", NAME]).refused("no topology `numbers`");
    for _ in 0..2 {
        cluster.add_supervisor(1, &["logviewer.max.per.worker.logs.size.mb=1"]);
    }
    numbers::start(&cluster, 2, &[]);
    let (name, _) = first_log(&cluster, 2);
    let (_, worker) = *cluster
        .running_workers(NAME, 2)
        .iter()
        .find(|(port, _)| name.contains(&format!("/{port}/")))
        .unwrap();
    let mut file = fs::File::options().write(true).open(format!("/proc/{worker}/fd/2")).unwrap();
    let mut follower = cluster.spawn(cluster.command(["logs", NAME, "--follow", "--lines", "1000"]));
    wait_until("both workers' first lines", || follower.stdout().matches("| opened first\n").count() == 2);

    // More than one file's share.
    let lines = Vec::from_iter((0..3000).map(|number| format!("line {number:094}\n")));
    file.write_all(lines.concat().as_bytes()).unwrap();
    let live = cluster.path("logs/workers-artifacts").join(&name);
    wait_until("a rotation", || live.with_added_extension("1").exists());
    file.write_all(b"line after\n").unwrap();
    drop(file);
    cluster.gale(["kill", NAME]).ok();

    let prefix = format!("127.0.0.1:{} | ", name.split('/').nth(1).unwrap());
    let written = |output: String| {
        let lines = output.split_inclusive('\n').filter_map(|line| line.strip_prefix(&prefix));
        String::from_iter(lines.filter(|line| line.starts_with("line ")))
    };
    let expected = lines.concat() + "line after\n";
    assert!(written(follower.finish().ok()) == expected);
    assert!(written(cluster.gale(["logs", NAME]).ok()) == expected);
    let last = cluster.gale(["logs", NAME, "-n", "50"]).ok();
    assert!(last.matches(&prefix).count() == 50 && expected.ends_with(&written(last)));

    let second = format!("127.0.0.1:{}", cluster.supervisor_ports[1][0]);
    assert!(cluster.gale(["logs", &second]).ok().contains(&format!("listens on {second}")));
    cluster.gale(["logs", "localhost:1"]).refused("no daemon runs at");
}
