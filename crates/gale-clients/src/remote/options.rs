//! How to reach S3 or HDFS, and as whom.

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use gale_kit::Secret;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Location;

const QUERY_FORM: &str = "after `?` come `name=value` pairs joined by `&`, each name once: endpoint, region, access_key, \
    secret_key, session_token, profile, instance_metadata (true or false), virtual_host (true or false), user, \
    conf_dir, principal or keytab";

/// What is left out comes from the usual variables and files of AWS and Hadoop.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RemoteOptions {
    /// An S3 server other than Amazon's, such as `https://minio:9000`. Else `AWS_ENDPOINT_URL`.
    pub endpoint: Option<String>,
    /// The bucket's region. Else `AWS_REGION`, or `us-east-1` for a server other than Amazon's.
    pub region: Option<String>,
    /// The S3 key's id. Else `AWS_ACCESS_KEY_ID`, or the profile's.
    pub access_key: Option<Secret>,
    /// The S3 key.
    pub secret_key: Option<Secret>,
    /// The token of a temporary key.
    pub session_token: Option<Secret>,
    /// A profile in `~/.aws`.
    pub profile: Option<String>,
    /// Lets Gale ask an EC2 instance's metadata service for keys.
    pub instance_metadata: bool,
    /// Puts the bucket's name in the host's name, not in the path.
    pub virtual_host: bool,
    /// The HDFS user. Else `HADOOP_USER_NAME`, or the process's user.
    pub user: Option<String>,
    /// The folder of `core-site.xml` and `hdfs-site.xml`. Else `HADOOP_CONF_DIR`.
    pub conf_dir: Option<String>,
    /// The Kerberos principal. Else that of the ticket cache.
    pub principal: Option<String>,
    /// The path of the principal's keytab.
    pub keytab: Option<String>,
}

impl RemoteOptions {
    /// Refuses options that cannot work together, or at this location. It does no I/O.
    pub fn check(&self, location: &Location) -> Result<()> {
        let of_s3 = [
            ("endpoint", self.endpoint.is_some()),
            ("region", self.region.is_some()),
            ("access_key", self.access_key.is_some()),
            ("profile", self.profile.is_some()),
            ("instance_metadata", self.instance_metadata),
            ("virtual_host", self.virtual_host),
        ];
        let of_hdfs = [("user", &self.user), ("conf_dir", &self.conf_dir), ("principal", &self.principal)]
            .map(|(name, value)| (name, value.is_some()));
        let foreign = if location.is_s3() { &of_hdfs[..] } else { &of_s3[..] };
        if let Some((name, _)) = foreign.iter().find(|(_, is_set)| *is_set) {
            bail!("the option `{name}` is not for {}://", location.scheme);
        }
        let has_key = self.access_key.is_some();
        ensure!(has_key == self.secret_key.is_some(), "give both `access_key` and `secret_key`");
        ensure!(self.session_token.is_none() || has_key, "`session_token` needs `access_key`");
        ensure!(self.keytab.is_none() || self.principal.is_some(), "`keytab` needs `principal`");
        let is_server = |url: &String| {
            url.split_once("://").is_some_and(|(scheme, rest)| {
                matches!(scheme, "http" | "https") && !rest.contains(['@', '?'])
            })
        };
        ensure!(self.endpoint.iter().all(is_server), "`endpoint` is like https://host:9000, without a login");
        Ok(())
    }

    /// Reads a URL that has its options after a `?`. No error quotes them.
    pub fn split_from(url: &str) -> Result<(Location, Self)> {
        let (url, query) = url.split_once('?').unwrap_or((url, ""));
        let mut options = Map::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, text) = pair.split_once('=').context(QUERY_FORM)?;
            let value = match name {
                "instance_metadata" | "virtual_host" => text.parse().map(Value::Bool).ok(),
                _ => percent_decode_str(text).decode_utf8().map(Value::from).ok(),
            };
            ensure!(options.insert(name.into(), value.context(QUERY_FORM)?).is_none(), QUERY_FORM);
        }
        let options: Self = serde_json::from_value(options.into()).map_err(|_| anyhow!(QUERY_FORM))?;
        let location = Location::parse(url)?;
        ensure!(!location.path.contains(['&', '#']), QUERY_FORM);
        options.check(&location)?;
        Ok((location, options))
    }
}
