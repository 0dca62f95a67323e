//! URLs of S3 and HDFS.

use std::fmt;

use anyhow::{Context as _, Result, ensure};

const SCHEMES: [&str; 4] = ["s3", "s3a", "hdfs", "viewfs"];

/// Whether this is meant as a [`Location`].
pub fn is_url(text: &str) -> bool {
    split_scheme(text).is_some()
}

/// Refuses a URL that has lost a slash, and so would be taken for a local path.
pub fn check_slashes(text: &str) -> Result<()> {
    let (scheme, rest) = text.split_once(":/").unwrap_or_default();
    let is_known = SCHEMES.iter().any(|known| known.eq_ignore_ascii_case(scheme));
    ensure!(
        !is_known || rest.starts_with('/'),
        "a URL has two slashes after `{scheme}:`, as in hdfs:///path or s3://bucket"
    );
    Ok(())
}

fn split_scheme(url: &str) -> Option<(&'static str, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    Some((SCHEMES.into_iter().find(|known| known.eq_ignore_ascii_case(scheme))?, rest))
}

/// A place in S3 or HDFS. It holds no secret, and is shown as its URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// `s3`, `s3a`, `hdfs` or `viewfs`.
    pub scheme: String,
    /// A bucket, a NameNode, a name service, or nothing for Hadoop's `fs.defaultFS`.
    pub authority: String,
    /// What follows the authority's `/`, taken literally, as Hadoop and the AWS command do.
    pub path: String,
}

impl Location {
    /// Reads a URL. No error quotes it, since someone may have put a password there.
    pub fn parse(url: &str) -> Result<Self> {
        let (scheme, rest) = split_scheme(url).context("the URL must start with s3:// or hdfs://")?;
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let location = Self { scheme: scheme.into(), authority: authority.into(), path: String::new() };
        let is_name = |name: &str, signs: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
        };
        if location.is_s3() {
            ensure!(
                is_name(authority, ".-_"),
                "an S3 URL is like s3://bucket/path; a server and keys go in the options `endpoint`, `access_key` \
                 and `secret_key`"
            );
        } else {
            let host = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
            let host = host.map_or(authority, |(host, _)| host);
            ensure!(
                authority.is_empty() || is_name(host, if host.starts_with('[') { "[:]" } else { ".-_" }),
                "an HDFS URL is like hdfs://host:8020/path, hdfs://nameservice/path or hdfs:///path; a user goes in \
                 the option `user`"
            );
        }
        let has_dots = path.split('/').any(|part| part == "." || part == "..");
        ensure!(!has_dots, "the URL's path may not have `.` or `..`");
        Ok(location.with_path(path))
    }

    /// Whether it is in S3, not HDFS.
    pub fn is_s3(&self) -> bool {
        self.scheme.starts_with("s3")
    }

    /// Another path in the same bucket or file system.
    pub fn with_path(&self, path: &str) -> Self {
        Self { path: path.trim_start_matches('/').into(), ..self.clone() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}/{}", self.scheme, self.authority, self.path)
    }
}
