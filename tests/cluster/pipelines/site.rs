//! A disk, S3 or HDFS, as the tests that are shared between them see it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use gale::connectors::files::{FileSink, FileSource};
use gale_clients::remote::{Remote, RemoteOptions};
use gale_tests::hdfs::Hdfs;
use gale_tests::seaweed::Seaweed;
use gale_tests::wait_for;
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Site {
    /// A path or URL that ends with `/`.
    root: String,
    /// The option `remote`.
    pub options: Value,
    remote: Option<Remote>,
    /// The address of WebHDFS, which can read a file that is open.
    web: Option<String>,
    /// The temporary folder of a site on a disk.
    folder: Option<TempDir>,
}

impl Site {
    pub fn disk() -> Self {
        let folder = TempDir::new().unwrap();
        let root = format!("{}/", folder.path().display());
        Self { root, options: json!({}), remote: None, web: None, folder: Some(folder) }
    }

    pub fn s3(server: &Seaweed) -> Self {
        let (endpoint, id, key) = (server.endpoint(), Seaweed::ACCESS_KEY, Seaweed::SECRET_KEY);
        let options = json!({"endpoint": endpoint, "access_key": id, "secret_key": key});
        Self { root: server.url(""), options, remote: Some(server.remote()), web: None, folder: None }
    }

    pub fn hdfs(server: &Hdfs) -> Self {
        let settings = fs::read_to_string(server.server.folder().join("hdfs-site.xml")).unwrap();
        let (_, rest) = settings.split_once("dfs.namenode.http-address</name><value>").unwrap();
        let web = rest.split('<').next().map(str::to_owned);
        Self { root: server.url(""), options: json!({}), remote: Some(server.remote()), web, folder: None }
    }

    pub fn folder(&self) -> &Path {
        self.folder.as_ref().expect("the site is on a disk").path()
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.root)
    }

    pub fn remote_options(&self) -> RemoteOptions {
        serde_json::from_value(self.options.clone()).unwrap()
    }

    pub fn sink(&self, folder: &str) -> FileSink {
        FileSink { remote: self.remote_options(), ..FileSink::new(self.url(folder)) }
    }

    pub fn source(&self, glob: &str) -> FileSource {
        FileSource { remote: self.remote_options(), ..FileSource::new([self.url(glob)]) }
    }

    /// Makes a file appear whole.
    pub fn put(&self, path: &str, text: &str) {
        let Some(remote) = &self.remote else {
            fs::create_dir_all(Path::new(&self.url(path)).parent().unwrap()).unwrap();
            fs::write(self.url(".put"), text).unwrap();
            return fs::rename(self.url(".put"), self.url(path)).unwrap();
        };
        let mut upload = remote.create(".put").unwrap();
        upload.write(text.into()).and_then(|()| upload.finish()).unwrap();
        assert!(remote.rename(".put", path).unwrap());
    }

    #[cfg(feature = "all")]
    pub fn rename(&self, from: &str, to: &str) {
        assert!(self.remote.as_ref().expect("the site is remote").rename(from, to).unwrap());
    }

    /// What WebHDFS says of a folder's entries.
    #[cfg(feature = "all")]
    pub fn status_in_hdfs(&self, folder: &str) -> String {
        let url = format!("http://{}/webhdfs/v1/{folder}?op=LISTSTATUS", self.web.as_ref().unwrap());
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        agent.get(url).call().unwrap().body_mut().read_to_string().unwrap()
    }

    /// The text of every file below a folder, by its path from there.
    pub fn files(&self, folder: &str) -> BTreeMap<String, String> {
        self.files_where(folder, |_| true)
    }

    /// The files that are not hidden, which a reader would take.
    pub fn visible(&self, folder: &str) -> BTreeMap<String, String> {
        self.files_where(folder, |path| !path.split('/').any(|name| name.starts_with(['.', '_'])))
    }

    /// The listing starts again if a file is moved meanwhile.
    fn files_where(&self, folder: &str, is_wanted: fn(&str) -> bool) -> BTreeMap<String, String> {
        let read = |path: String| {
            let bytes = match (&self.remote, &self.web) {
                (_, Some(web)) if path.contains("/.") => {
                    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
                    let mut answer =
                        agent.get(format!("http://{web}/webhdfs/v1/{path}?op=OPEN")).call().ok()?;
                    answer.body_mut().read_to_vec().ok()
                }
                (Some(remote), _) => remote.read(&path, 0, 1 << 30).ok()?,
                (None, _) => fs::read(self.url(&path)).ok(),
            };
            Some((path[folder.len() + 1..].to_owned(), String::from_utf8(bytes?).unwrap()))
        };
        wait_for("the files", || {
            self.walk(folder)?.into_iter().filter(|path| is_wanted(path)).map(read).collect()
        })
    }

    fn walk(&self, folder: &str) -> Option<Vec<String>> {
        if let Some(remote) = &self.remote {
            return Some(remote.walk(folder).ok()?.into_iter().map(|entry| entry.path).collect());
        }
        let mut files = Vec::new();
        for entry in fs::read_dir(self.url(folder)).into_iter().flatten() {
            let entry = entry.ok()?;
            let path = format!("{folder}/{}", entry.file_name().display());
            files.extend(if entry.file_type().ok()?.is_dir() { self.walk(&path)? } else { vec![path] });
        }
        Some(files)
    }
}

/// The lines of some files, in order.
pub fn sorted_lines(files: &BTreeMap<String, String>) -> String {
    let mut lines = Vec::from_iter(files.values().flat_map(|text| text.split_inclusive('\n')));
    lines.sort_unstable();
    lines.concat()
}
