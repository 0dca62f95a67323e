//! `gale drpc-client`.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use clap::Args;
use gale_cluster::settings::{CREDENTIALS_FILE, credentials_file};
use gale_cluster::{root_cause, status_cause};
use gale_drpc::MAX_TEXT_BYTES;
use gale_drpc::servers::{INVOCATIONS_PORT, SERVERS, Server};
use gale_proto::v1::DrpcCall;
use gale_rpc::v1::drpc_service_client::DrpcServiceClient;
use tonic::transport::Channel;

use crate::settings::Settings;
use crate::show;

#[derive(Args)]
pub struct Client {
    /// Call this function with each argument
    #[arg(short, long)]
    function: Option<String>,
    /// Print only the results, one a line
    #[arg(long)]
    raw: bool,
    /// The arguments. Without -f, each follows the name of its function
    #[arg(required = true, allow_negative_numbers = true)]
    arguments: Vec<String>,
}

impl Client {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let calls: Vec<_> = match &self.function {
            Some(function) => self.arguments.iter().map(|args| (function, args)).collect(),
            None => {
                let (pairs, rest) = self.arguments.as_chunks();
                ensure!(
                    rest.is_empty(),
                    "give pairs of a function and its argument, or name the function with -f"
                );
                pairs.iter().map(|[function, args]| (function, args)).collect()
            }
        };
        let credentials = credentials_file(&settings.all)?;
        let servers = Server::all(&settings.all, credentials.is_some())?;
        let (server, channel) = connect(&servers, credentials.as_deref()).await?;
        let mut client = DrpcServiceClient::new(channel).max_decoding_message_size(2 * MAX_TEXT_BYTES);
        for (function, args) in calls {
            let reply = client.execute(DrpcCall { function: function.clone(), args: args.clone() }).await;
            let reply = reply.map_err(|status| match std::error::Error::source(&status) {
                None => anyhow!("{}", status.message()),
                Some(_) => anyhow!(
                    "the DRPC server {server} did not answer ({}); it has stopped, or {CREDENTIALS_FILE} does not \
                     suit it",
                    status_cause(&status)
                ),
            });
            let result = reply?.into_inner().result;
            show::say(if self.raw { result } else { format!("{function} \"{args}\" => \"{result}\"") });
        }
        Ok(())
    }
}

/// The first server that can be reached. A call is never sent twice.
async fn connect<'a>(servers: &'a [Server], credentials: Option<&Path>) -> Result<(&'a Server, Channel)> {
    let mut misses = Vec::new();
    for server in servers {
        match gale_rpc::connect(&server.to_string(), credentials).await {
            Ok(channel) => return Ok((server, channel)),
            Err(error) => misses.push(format!("{server}: {}", root_cause(&error))),
        }
    }
    bail!(
        "cannot reach a DRPC server at {}; start `gale dev` or `gale drpc`, or check {SERVERS} and {INVOCATIONS_PORT}",
        misses.join(", or at ")
    )
}
