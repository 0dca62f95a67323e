//! Headless Chromium, driven over WebDriver as a person would drive it: by what the page says.

use std::process::Command;

use gale_tests::web::Web;
use gale_tests::{Cluster, Process, free_port, wait_for, wait_until};
use serde_json::{Value, json};

pub const DOWN: &str = "\u{e015}";
pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
pub const TAB: &str = "\u{e004}";
/// Control-A, after which typing replaces a field's text.
const SELECT_ALL: &str = "\u{e009}a\u{e000}";
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1400,1000",
];

pub struct Browser {
    agent: ureq::Agent,
    /// The session's URL.
    session: String,
    _driver: Process,
    ui: Web,
}

impl Browser {
    /// Starts the cluster's UI, and opens this path of it. The profile and downloads are in the cluster's folder.
    pub fn open(cluster: &Cluster, path: &str) -> Self {
        Self::open_with(cluster, Web::ui(cluster, &[]), path, &["--ignore-certificate-errors"])
    }

    /// The same for a UI that is running, with further flags for Chromium.
    pub fn open_with(cluster: &Cluster, ui: Web, path: &str, flags: &[&str]) -> Self {
        let (port, mut command) = (free_port(), Command::new("chromedriver"));
        command.arg(format!("--port={port}")).env("HOME", cluster.path("")).env("TMPDIR", cluster.path(""));
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        let session = format!("http://127.0.0.1:{port}/session");
        let mut browser = Self { agent, session, _driver: cluster.spawn(command), ui };
        wait_until("chromedriver to listen", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());

        let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
        let wanted = json!({
            "goog:loggingPrefs": {"browser": "SEVERE"},
            "goog:chromeOptions": {
                "args": Vec::from_iter(FLAGS.into_iter().chain(as_root).chain(flags.iter().copied())),
                "prefs": {"download.default_directory": cluster.path("downloads")},
            },
        });
        let started = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        browser.session += &format!("/{}", started["sessionId"].as_str().unwrap());
        browser.go(path);
        browser
    }

    fn post(&self, path: &str, body: Value) -> Result<Value, Value> {
        let mut answer = self.agent.post(format!("{}{path}", self.session)).send(body.to_string()).unwrap();
        let mut reply: Value = serde_json::from_reader(answer.body_mut().as_reader()).unwrap();
        if answer.status().is_success() { Ok(reply["value"].take()) } else { Err(reply) }
    }

    pub fn go(&self, path: &str) {
        self.post("/url", json!({"url": format!("{}{path}", self.ui.url)})).unwrap();
    }

    /// Runs a function's body in the page, and awaits what it returns.
    pub fn run(&self, script: &str, arguments: Value) -> Value {
        self.post("/execute/sync", json!({"script": script, "args": arguments})).unwrap()
    }

    /// The text of each element that matches.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])].map((found) => found.textContent)";
        serde_json::from_value(self.run(script, json!([selector]))).unwrap()
    }

    /// Waits for a matching element that has this text in it, and gives all of its text.
    #[track_caller]
    pub fn see(&self, selector: &str, text: &str) -> String {
        wait_for(&format!("`{text}` in {selector}"), || {
            self.texts(selector).into_iter().find(|found| found.contains(text))
        })
    }

    /// Tries until the element is there and takes the command.
    #[track_caller]
    fn command(&self, selector: &str, text: &str, command: &str, body: Value) {
        let script = "return [...document.querySelectorAll(arguments[0])]
            .find((found) => !found.disabled && found.textContent.includes(arguments[1]))";
        wait_for(&format!("`{text}` in {selector} to take a {command}"), || {
            let element = self.run(script, json!([selector, text]));
            self.post(&format!("/element/{}/{command}", element[ELEMENT].as_str()?), body.clone()).ok()
        });
    }

    #[track_caller]
    pub fn click(&self, selector: &str, text: &str) {
        self.command(selector, text, "click", json!({}));
    }

    /// Clicks twice on one spot, with a pause in which the page can change what is there.
    pub fn double_click(&self, selector: &str, text: &str) {
        self.see(selector, text);
        let script = "const { x, y, width, height } = [...document.querySelectorAll(arguments[0])]
            .find((found) => found.textContent.includes(arguments[1])).getBoundingClientRect();
            return [Math.round(x + width / 2), Math.round(y + height / 2)]";
        let spot = self.run(script, json!([selector, text]));
        let (down, up) =
            (json!({"type": "pointerDown", "button": 0}), json!({"type": "pointerUp", "button": 0}));
        let steps = json!([{"type": "pointerMove", "x": spot[0], "y": spot[1]}, down, up, {"type": "pause", "duration": 400}, down, up]);
        self.post("/actions", json!({"actions": [{"type": "pointer", "id": "mouse", "actions": steps}]}))
            .unwrap();
    }

    /// Lays the page out as a phone would.
    pub fn narrow(&self) {
        let screen = json!({"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": true});
        self.post(
            "/goog/cdp/execute",
            json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": screen}),
        )
        .unwrap();
    }

    /// Replaces what a field holds.
    #[track_caller]
    pub fn fill(&self, selector: &str, keys: &str) {
        self.command(selector, "", "value", json!({"text": format!("{SELECT_ALL}{keys}")}));
    }

    /// Presses a key, wherever the focus is.
    pub fn press(&self, key: &str) {
        let strokes = json!([{"type": "keyDown", "value": key}, {"type": "keyUp", "value": key}]);
        self.post("/actions", json!({"actions": [{"type": "key", "id": "keys", "actions": strokes}]}))
            .unwrap();
    }

    /// Asserts that no script has thrown, and that the page has tried nothing that its policy forbids.
    #[track_caller]
    pub fn assert_no_script_errors(&self) {
        let log = self.post("/se/log", json!({"type": "browser"})).unwrap();
        let errors =
            Vec::from_iter(log.as_array().unwrap().iter().filter(|entry| entry["source"] != "network"));
        assert!(errors.is_empty(), "{errors:#?}");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let page =
                self.post("/execute/sync", json!({"script": "return document.body.innerText", "args": []}));
            eprintln!("{page:?}\n{:?}", self.post("/se/log", json!({"type": "browser"})));
        }
        _ = self.agent.delete(&self.session).call();
    }
}
