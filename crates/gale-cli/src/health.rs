//! `gale health`: what a container's probe or an upgrade script asks of a daemon on its own host.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use clap::{Args, ValueEnum};
use gale_cluster::client::Nimbus;
use gale_cluster::outage::Outage;
use gale_cluster::settings::{DaemonSettings, SupervisorSettings, nimbus_port};
use gale_cluster::{root_cause, status_cause};
use gale_drpc::servers::invocations_port;
use gale_model::config::Config;
use gale_proto::v1::GetLeaderRequest;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::show;

#[derive(Args)]
pub struct Health {
    /// The daemon, which is found by the settings that it runs with
    daemon: Daemon,
    /// Ask only whether it answers, which it does even while etcd is down
    #[arg(long)]
    live: bool,
    /// Keep asking for this long
    #[arg(long, value_name = "SECS", default_value_t = 0)]
    wait: u64,
}

#[derive(Clone, Copy, ValueEnum)]
enum Daemon {
    /// Ready while it leads, or stands by for a leader
    Nimbus,
    /// Ready while it is registered in etcd
    Supervisor,
    /// Ready once it answers
    Drpc,
}

impl Health {
    pub async fn run(self, config: &Config) -> Result<()> {
        let settings = DaemonSettings::read(config)?;
        let (name, port) = match self.daemon {
            Daemon::Nimbus => ("nimbus", nimbus_port(config)?),
            Daemon::Supervisor => ("supervisor", SupervisorSettings::read(config)?.port),
            Daemon::Drpc => ("DRPC daemon", invocations_port(config)?),
        };
        let address = SocketAddr::new(from_this_host(settings.listen), port).to_string();
        let (started, mut outage) = (Instant::now(), Outage::default());
        let verdict = loop {
            match self.ask(&address, settings.credentials.as_deref()).await {
                Err(_) if started.elapsed() < Duration::from_secs(self.wait) => outage.pause().await,
                verdict => break verdict,
            }
        };
        let state = verdict.with_context(|| format!("the {name} at {address} is not ready"))?;
        show::say(format!("The {name} at {address} {state}."));
        Ok(())
    }

    /// A frozen daemon ends this too, by the channel's own pings.
    async fn ask(&self, address: &str, credentials: Option<&Path>) -> Result<String> {
        let failed = |status| anyhow!(status_cause(&status));
        let channel =
            gale_rpc::connect(address, credentials).await.map_err(|error| anyhow!(root_cause(&error)))?;
        let health = HealthClient::new(channel.clone()).check(HealthCheckRequest::default()).await;
        let serving = health.map_err(failed)?.into_inner().status() == ServingStatus::Serving;
        Ok(match self.daemon {
            _ if self.live => "answers".to_owned(),
            // A standby is well, although the health service tells load balancers to pass it by.
            Daemon::Nimbus => {
                match Nimbus::new(channel).get_leader(GetLeaderRequest {}).await.map(|it| it.into_inner()) {
                    Ok(leader) if leader.leading => "leads".to_owned(),
                    Ok(leader) => format!("stands by for {}", leader.address),
                    // It does not name a leader whose claim is unsigned, as during an upgrade.
                    Err(status) if status.message().starts_with(gale_nimbus::STANDS_BY) => {
                        "stands by".to_owned()
                    }
                    Err(status) => return Err(failed(status)),
                }
            }
            Daemon::Supervisor if !serving => bail!("it is not registered in etcd"),
            Daemon::Supervisor | Daemon::Drpc => "is ready".to_owned(),
        })
    }
}

/// The host's own name will not do, since a new pod's does not resolve yet.
fn from_this_host(listen: IpAddr) -> IpAddr {
    match listen {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        one => one,
    }
}
