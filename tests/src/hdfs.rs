//! Apache Hadoop's own NameNode and DataNode, on loopback ports. `make hdfs` fetches them.

use std::fs;
use std::path::Path;

use gale_clients::remote::{Location, Remote, RemoteOptions};
use tempfile::TempDir;

use crate::stores::Server;
use crate::{Process, free_port, script, wait_until};

/// A file system whose superuser is the test's user.
pub struct Hdfs {
    /// The NameNode's port.
    pub port: u16,
    /// Both nodes, which keep their ports and data through restarts.
    pub server: Server,
    _kdc: Option<Process>,
}

impl Hdfs {
    /// Starts a new one.
    pub fn start() -> Self {
        Self::launch(tempfile::tempdir().unwrap(), None)
    }

    /// Starts one that demands Kerberos, and encrypts calls and data. Its folder has the `core-site.xml`, the
    /// `krb5.conf`, and the `keytab` of the superuser `hdfs/localhost@EXAMPLE.COM`.
    pub fn start_with_kerberos() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let kdc = start_kdc(folder.path());
        let settings = [
            ("hadoop.security.authentication", "kerberos"),
            ("hadoop.rpc.protection", "privacy"),
            ("dfs.data.transfer.protection", "privacy"),
            ("dfs.block.access.token.enable", "true"),
            ("ignore.secure.ports.for.testing", "true"),
            ("dfs.namenode.kerberos.principal", "hdfs/localhost@EXAMPLE.COM"),
            ("dfs.datanode.kerberos.principal", "hdfs/localhost@EXAMPLE.COM"),
            ("dfs.web.authentication.kerberos.principal", "HTTP/localhost@EXAMPLE.COM"),
            ("dfs.namenode.keytab.file", "keytab"),
            ("dfs.datanode.keytab.file", "keytab"),
        ];
        write_core_site(folder.path(), &settings);
        Self::launch(folder, Some(kdc))
    }

    fn launch(folder: TempDir, kdc: Option<Process>) -> Self {
        let server = script::launch(folder, "hdfs", &[(); 3].map(|()| free_port()));
        Self { port: server.port, server, _kdc: kdc }
    }

    /// A path in it.
    pub fn url(&self, path: &str) -> String {
        format!("hdfs://127.0.0.1:{}/{path}", self.port)
    }

    /// A client.
    pub fn remote(&self) -> Remote {
        Remote::open(&Location::parse(&self.url("")).unwrap(), &RemoteOptions::default()).unwrap()
    }
}

/// Starts a Kerberos server, which writes its `krb5.conf` and `keytab` in this folder.
pub fn start_kdc(folder: &Path) -> Process {
    let path = |name| folder.join(name);
    fs::write(path("kdc.properties"), format!("kdc.bind.address=127.0.0.1\nkdc.port={}", free_port()))
        .unwrap();
    let mut command = script::command("hdfs", "run");
    let arguments = "org.apache.hadoop.minikdc.MiniKdc . kdc.properties keytab hdfs/localhost HTTP/localhost";
    command.args(arguments.split(' ')).current_dir(folder);
    let mut kdc = Process::new(command, path("kdc"));
    kdc.start();
    wait_until("the Kerberos server", || kdc.stdout().contains("created keytab"));
    let realm = fs::read_to_string(path("krb5.conf")).unwrap();
    let without_dns =
        "[libdefaults]\ndns_lookup_kdc = false\ndns_canonicalize_hostname = false\nqualify_shortname = \"\"";
    fs::write(path("krb5.conf"), realm.replace("[libdefaults]", without_dns)).unwrap();
    kdc
}

/// Writes Hadoop's configuration. Each setting is final, since HDFS reads its own defaults after this file.
pub fn write_core_site(folder: &Path, settings: &[(&str, &str)]) {
    let properties = settings.iter().map(|(name, value)| {
        format!("<property><name>{name}</name><value>{value}</value><final>true</final></property>")
    });
    let text = format!("<configuration>{}</configuration>", String::from_iter(properties));
    fs::write(folder.join("core-site.xml"), text).unwrap();
}
