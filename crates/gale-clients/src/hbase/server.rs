//! Where the gateway is.

use anyhow::{Result, ensure};
use serde::Deserialize;

/// A gateway that `hbase thrift2` has started, with or without frames.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HBaseServer {
    /// `host:port`.
    pub address: String,
    /// The largest frame that a framed gateway takes, in MiB. It drops the connection at a larger one.
    #[serde(default = "default_max_frame_mb")]
    pub max_frame_mb: u8,
}

fn default_max_frame_mb() -> u8 {
    2
}

impl HBaseServer {
    /// The gateway at this `host:port`.
    pub fn new(address: impl Into<String>) -> Self {
        Self { address: address.into(), max_frame_mb: default_max_frame_mb() }
    }

    /// Checks what can be checked without I/O.
    pub fn check(&self) -> Result<()> {
        let (host, port) = self.address.rsplit_once(':').unwrap_or_default();
        ensure!(
            !host.is_empty() && !host.contains(['/', '@', ',', ' ']) && port.parse::<u16>().is_ok(),
            "`server.address` must be the `host:port` of one Thrift2 gateway, such as localhost:9090"
        );
        ensure!(self.max_frame_mb > 0, "`server.max_frame_mb` must be at least 1");
        Ok(())
    }
}

/// A table's namespace and its own name.
pub(super) fn split_table(table: &str) -> (&str, &str) {
    table.split_once(':').unwrap_or(("default", table))
}

/// Checks the form of a table's name, since the gateway gives no reason when it refuses one.
pub fn check_table(table: &str) -> Result<()> {
    let is_name = |name: &str, others: &str| {
        name.starts_with(|it: char| !others.contains(it))
            && name.chars().all(|it| it.is_alphanumeric() || it == '_' || others.contains(it))
    };
    let (namespace, name) = split_table(table);
    ensure!(
        is_name(namespace, "") && is_name(name, "-."),
        "`{table}` is no table of HBase: write `name` or `namespace:name`, of letters, digits, `_`, `-` and `.`"
    );
    Ok(())
}
