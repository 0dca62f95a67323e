//! Calls a web server as a script would, with curl.

use std::process::Command;

use gale_rpc::credentials::Credentials;
use gale_tests::web::{Web, token};
use gale_tests::{Cluster, wait_for};
use serde_json::Value;

#[derive(Clone)]
pub struct Client {
    pub url: String,
    pub options: Vec<String>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub headers: String,
    pub body: String,
}

impl Client {
    pub fn at(url: &str) -> Self {
        Self { url: url.to_owned(), options: Vec::new() }
    }

    /// A client that checks the server against the cluster's authority, which it saves as docs/prometheus.md does.
    pub fn secured(cluster: &Cluster, server: &Web) -> Self {
        let authority = cluster.path("gale-authority.pem");
        cluster
            .write(&authority, Credentials::read(&cluster.path("keys/reader")).unwrap().identity.authority);
        let client = Self::at(&format!("https://daemon.gale.invalid:{}", server.port));
        client.with(["--connect-to", "::127.0.0.1:", "--cacert", authority.to_str().unwrap()])
    }

    /// The body at a URL that an answer has given.
    #[track_caller]
    pub fn follow(link: &Value) -> String {
        Self::at(link.as_str().unwrap()).get("").ok()
    }

    pub fn with<const N: usize>(&self, options: [&str; N]) -> Self {
        Self { url: self.url.clone(), options: [&self.options[..], &options.map(String::from)].concat() }
    }

    pub fn with_token(&self, cluster: &Cluster, admin: bool) -> Self {
        self.with(["--oauth2-bearer", &token(cluster, admin)])
    }

    pub fn command(&self, path: &str) -> Command {
        let mut curl = Command::new("curl");
        curl.args(["--disable", "--silent", "--show-error", "--include", "--globoff", "--path-as-is"]);
        curl.args(["--noproxy", "*", "--max-time", "100"]).args(&self.options);
        curl.arg(format!("{}{path}", self.url));
        curl
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        let output = self.command(path).output().unwrap();
        assert!(output.status.success(), "{path}: {}", String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8_lossy(&output.stdout);
        let (headers, body) = text.split_once("\r\n\r\n").unwrap();
        let status = headers[9..12].parse().unwrap();
        Reply { status, headers: headers.to_lowercase(), body: body.to_owned() }
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &str) -> Reply {
        self.with(["--data-raw", body]).get(path)
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        self.get(path).json()
    }

    /// Polls until the answer meets the condition.
    #[track_caller]
    pub fn wait_for(&self, path: &str, condition: impl Fn(&Value) -> bool) -> Value {
        wait_for(path, || serde_json::from_str(&self.get(path).body).ok().filter(&condition))
    }
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 200, "{self:?}");
        self.body
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn refused(&self, status: u16, expected: &str) {
        assert!(
            self.status == status && self.body.contains(expected),
            "expected {status} `{expected}` in {self:?}"
        );
    }
}

/// The values at these paths, such as `bolts/0/acked`, as an array.
#[track_caller]
pub fn pick(value: &Value, paths: &str) -> Value {
    let find =
        |path| value.pointer(&format!("/{path}")).unwrap_or_else(|| panic!("no {path} in {value}")).clone();
    paths.split_whitespace().map(find).collect()
}
