//! SeaweedFS, a real S3 server, on loopback ports. `make seaweedfs` fetches it.

use gale_clients::remote::{Location, Remote, RemoteOptions};

use crate::stores::Server;
use crate::{free_port, script};

/// A server with the bucket `gale`.
pub struct Seaweed {
    /// It keeps its ports and data through restarts.
    pub server: Server,
    ports: [u16; 8],
}

impl Seaweed {
    /// The id of its one key.
    pub const ACCESS_KEY: &str = "gale-access";
    /// That key.
    pub const SECRET_KEY: &str = "open-sesame-7";

    /// Starts a new server.
    pub fn start() -> Self {
        let ports = [(); 8].map(|()| free_port());
        Self { server: script::launch(tempfile::tempdir().unwrap(), "seaweedfs", &ports), ports }
    }

    /// Where it listens.
    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.server.port)
    }

    /// A path in its bucket.
    pub fn url(&self, path: &str) -> String {
        format!("s3://gale/{path}")
    }

    /// Its endpoint and keys.
    pub fn options(&self) -> RemoteOptions {
        RemoteOptions::split_from(&self.store_url("")).unwrap().1
    }

    /// A path in its bucket with its options, for `gale.state.store`.
    pub fn store_url(&self, path: &str) -> String {
        let (url, endpoint) = (self.url(path), self.endpoint());
        format!("{url}?endpoint={endpoint}&access_key={}&secret_key={}", Self::ACCESS_KEY, Self::SECRET_KEY)
    }

    /// A client of its bucket.
    pub fn remote(&self) -> Remote {
        Remote::open(&Location::parse(&self.url("")).unwrap(), &self.options()).unwrap()
    }
}

impl Drop for Seaweed {
    /// No option moves these sockets.
    fn drop(&mut self) {
        self.server.stop();
        for (part, port) in
            ["s3", "master", "volume", "filer"].iter().zip(self.ports.iter().skip(1).step_by(2))
        {
            let _ = std::fs::remove_file(format!("/tmp/seaweedfs-{part}-grpc-{port}.sock"));
        }
    }
}
