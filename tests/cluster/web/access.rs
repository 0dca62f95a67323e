//! Who is let in over HTTP.

use std::os::unix::process::CommandExt;

use gale_tests::web::{Web, announced_url, token};
use gale_tests::{Cluster, Signal, assert_says, free_port, occupy, wait_until};
use serde_json::json;

use super::http::{Client, pick};
use crate::numbers;
use crate::security::{NOBODY, secured};

const SUMMARY: &str = "/api/v1/cluster/summary";
const DEACTIVATE: &str = "/api/v1/topology/numbers/deactivate";
const LOGS: &str = "/api/v1/listLogs";

#[test]
fn without_credentials_it_keeps_to_loopback_and_to_its_own_pages() {
    let cluster = Cluster::start(&[]);
    cluster.gale(["ui", "-c", "ui.host=0.0.0.0"]).refused("keeps to loopback");
    cluster.gale(["token"]).refused("needs no token");
    let mut ui = Web::ui(&cluster, &[]);
    cluster.gale(["ui", "-c", &format!("ui.port={}", ui.port)]).refused("-c ui.port=PORT");
    let client = Client::at(&ui.url);
    assert_eq!(pick(&client.json("/api/session"), "role sign_in actions"), json!(["admin", false, true]));

    let from = |header: &str| client.with(["--header", header]);
    from("Host: localhost:9").json(SUMMARY);
    from("Host: rebound.example").get(SUMMARY).refused(403, "only to localhost");
    for header in [
        "Origin: http://other.example",
        "Origin: http://127.0.0.1:9",
        "Origin: null",
        "Sec-Fetch-Site: same-site",
    ] {
        from(header).post(DEACTIVATE, "").refused(403, "another site");
        from(header).get(SUMMARY).refused(403, "another site");
    }
    let linked = from("Sec-Fetch-Site: cross-site").with(["--header", "Sec-Fetch-Dest: document"]);
    linked.json(SUMMARY);
    linked.post(DEACTIVATE, "").refused(403, "another site");
    from(&format!("Origin: {}", ui.url)).post(DEACTIVATE, "").refused(404, "no topology");
    assert_eq!(client.get(DEACTIVATE).status, 405);

    let reply = client.get(&format!("{SUMMARY}?callback=steal"));
    assert!(reply.body.starts_with('{') && !reply.headers.contains("access-control"), "{reply:?}");
    assert!(client.get("/nothing").headers.contains("content-security-policy: default-src 'none'"));
    ui.process.stop(Signal::TERM).ok();
}

#[test]
#[ignore = "needs root, to act as another user"]
fn without_credentials_another_user_of_the_host_is_refused() {
    let cluster = Cluster::start(&[]);
    for server in [Web::ui(&cluster, &[]), Web::logviewer(&cluster, &[])] {
        let answer = Client::at(&server.url).command(LOGS).uid(NOBODY).output().unwrap().stdout;
        assert!(String::from_utf8(answer).unwrap().contains("serves only the user who started it"));
    }
}

#[test]
fn with_credentials_each_token_allows_its_own_part_until_it_expires() {
    let cluster = secured(1, 1, &[1]);
    numbers::start(&cluster, 1, &[]);
    let (ui, logviewer) = (Web::ui(&cluster, &[]), Web::logviewer(&cluster, &[]));
    Client::at(&ui.url.replace("https", "http")).get(SUMMARY).refused(400, "use https://");
    let nobody = Client::secured(&cluster, &ui);
    let [reader, admin] = [false, true].map(|admin| nobody.with_token(&cluster, admin));
    let statuses = |client: &Client| {
        let reads = [SUMMARY, "/metrics", LOGS, "/api/logs/files"].map(|path| client.get(path).status);
        (reads, client.post(DEACTIVATE, "").status)
    };
    assert_eq!(statuses(&nobody), ([401; 4], 401));
    assert_eq!(statuses(&reader), ([200, 200, 403, 403], 403));
    assert_eq!(statuses(&admin), ([200; 4], 200));
    let as_reader = ["-c", "gale.credentials.file=keys/reader"];
    cluster.gale(["token", "--admin"].into_iter().chain(as_reader)).refused("use the file `admin`");
    cluster.gale(["logs", "numbers"].into_iter().chain(as_reader)).refused("reader credentials do not allow");

    let viewer = Client::secured(&cluster, &logviewer);
    assert!(viewer.get("/").headers.contains("www-authenticate: basic"));
    viewer.with_token(&cluster, false).get("/").refused(403, "gale token --admin");
    let with_password = viewer.with(["--user", &format!("me:{}", token(&cluster, true))]);
    assert_says(with_password.get("/").ok(), &["worker.log"]);

    let brief = nobody.with(["--oauth2-bearer", cluster.gale(["token", "--expires", "1s"]).ok().trim()]);
    wait_until("the token to expire", || brief.get(SUMMARY).body.contains("has expired"));
    cluster.gale(["init", "other-keys"]).ok();
    let foreign = cluster.gale(["token", "-c", "gale.credentials.file=other-keys/admin"]).ok();
    nobody.with(["--oauth2-bearer", foreign.trim()]).get(SUMMARY).refused(401, "this cluster's credentials");
    cluster.gale(["init", "keys"]).ok();
    reader.json(SUMMARY);

    let jar = cluster.path("cookies").display().to_string();
    let browser =
        nobody.with(["--cookie", &jar, "--cookie-jar", &jar, "--header", "Content-Type: application/json"]);
    browser.post("/api/session", r#"{"token": "guess"}"#).refused(401, "not a whole token");
    let mut pasted = token(&cluster, true);
    pasted.insert(80, '\n');
    let signed_in = browser.post("/api/session", &json!({"token": pasted}).to_string());
    assert!(signed_in.headers.contains("; secure; httponly; samesite=strict"), "{signed_in:?}");
    assert_eq!(statuses(&browser), ([200; 4], 200));
    browser.with(["--header", "Sec-Fetch-Site: same-site"]).post(DEACTIVATE, "").refused(403, "another site");
    let cookie = signed_in.headers.split_once("__host-gale=").unwrap().1.split_once(';').unwrap().0;
    let thief = nobody.with(["--cookie", &format!("__Host-gale={cookie}")]);
    assert_eq!(statuses(&thief), ([200; 4], 200));
    browser.with(["--request", "DELETE"]).json("/api/session");
    assert_eq!(statuses(&thief), ([401; 4], 401));
    let token_as_cookie = nobody.with(["--cookie", &format!("__Host-gale={}", token(&cluster, true))]);
    assert_eq!(statuses(&token_as_cookie), ([401; 4], 401));
    browser.post("/api/session", &json!({"token": "x".repeat(9000)}).to_string()).refused(400, "too long");
    assert_eq!(pick(&browser.json("/api/session"), "role sign_in"), json!([null, true]));

    let certify = "req -x509 -newkey rsa:2048 -nodes -subj /CN=ui -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem";
    cluster.shell(&format!("openssl {certify}"));
    let open =
        Web::ui(&cluster, &["gale.ui.anonymous.read=true", "ui.actions.enabled=false", "gale.ui.tls.dir=."]);
    let anyone = Client::at(&open.url).with(["--cacert", cluster.path("cert.pem").to_str().unwrap()]);
    assert_eq!(statuses(&anyone), ([200, 200, 403, 403], 403));
    assert_eq!(statuses(&anyone.with_token(&cluster, true)), ([200; 4], 403));
    assert!(!cluster.read("logs/ui.log").contains("gale1."));
}

#[test]
fn gale_dev_serves_the_ui_and_its_logs_on_another_port_if_its_own_is_taken() {
    let (cluster, port) = (Cluster::plan_dev(&[]), free_port());
    let _taken = occupy(port);
    let mut dev = cluster.daemon("dev", port, &[&format!("ui.port={port}"), "ui.host=0.0.0.0"]);
    dev.start();
    let client = Client::at(&announced_url(&dev));
    assert!(client.url.starts_with("http://127.0.0.1:"));
    assert!(dev.stderr().contains(&format!("port {port} is not free")));
    client.wait_for(SUMMARY, |summary| summary["supervisors"] == 1);
    assert!(client.get("/api/v1/daemondownload?file=dev.log").ok().contains("this nimbus leads"));
    assert_eq!(client.json("/api/logs/files")["files"].as_array().unwrap().len(), 1);
    dev.stop(Signal::INT).ok();
}
