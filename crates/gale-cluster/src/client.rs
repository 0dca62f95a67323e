//! Finding and calling the leading nimbus.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use gale_proto::v1::{GetLeaderRequest, GetLeaderResponse, ListTopologiesRequest, ListTopologiesResponse};
use gale_rpc::v1::nimbus_service_client::NimbusServiceClient;
use tonic::transport::Channel;
use tonic::{Code, Request, Response, Status};

use crate::outage::Outage;
use crate::settings::CREDENTIALS_FILE;
use crate::{root_cause, status_cause};

/// How long a call, or the next message of a stream, may take.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// Room for a report or a listing in which many components have long errors.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;
const GREETING_TIMEOUT: Duration = Duration::from_secs(3);
/// Lets a script start a cluster and use it on the next line.
const START_PATIENCE: Duration = Duration::from_secs(1);
/// Outlasts a dead leader's lease.
const ELECTION_PATIENCE: Duration = Duration::from_secs(8);

/// A connection to one nimbus.
pub type Nimbus = NimbusServiceClient<Channel>;

/// Connects to the nimbus at `host:port`, whether or not it leads.
pub async fn connect(address: &str, credentials: Option<&Path>) -> Result<Nimbus> {
    let channel =
        gale_rpc::connect(address, credentials).await.map_err(|error| anyhow!(root_cause(&error)))?;
    Ok(Nimbus::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES))
}

/// A request whose deadline the server knows too.
pub fn request<T>(message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.set_timeout(CALL_TIMEOUT);
    request
}

/// The reply of a call, or its failure in words for the user.
pub fn answer<T>(reply: Result<Response<T>, Status>) -> Result<T> {
    reply.map(Response::into_inner).map_err(|status| {
        let cause = status_cause(&status);
        if status.code() == Code::Cancelled || std::error::Error::source(&status).is_some() {
            anyhow!("nimbus did not answer ({cause}); `gale list` shows whether the command took effect")
        } else {
            anyhow!(cause)
        }
    })
}

/// Why one nimbus did not lead to the leader.
enum LookupError {
    Unreachable(String),
    NoLeader(String),
    /// It will not serve this caller, and nor would any other.
    Refused(String),
}

async fn greet(
    address: &str,
    credentials: Option<&Path>,
) -> Result<(Nimbus, GetLeaderResponse), LookupError> {
    let unreachable = |cause: String| LookupError::Unreachable(format!("{address}: {cause}"));
    let greeting = async {
        let mut nimbus =
            connect(address, credentials).await.map_err(|error| unreachable(error.to_string()))?;
        match nimbus.get_leader(GetLeaderRequest {}).await {
            Ok(reply) => Ok((nimbus, reply.into_inner())),
            Err(status)
                if status.code() == Code::Unavailable && std::error::Error::source(&status).is_none() =>
            {
                Err(LookupError::NoLeader(format!("nimbus at {address} cannot serve: {}", status.message())))
            }
            Err(status) if status.code() == Code::PermissionDenied => {
                Err(LookupError::Refused(status.message().to_owned()))
            }
            Err(_) if credentials.is_none() => Err(unreachable(format!(
                "what listens there is no nimbus, or wants credentials, and {CREDENTIALS_FILE} is not set"
            ))),
            Err(status) => Err(unreachable(format!(
                "what listens there is no nimbus, or wants other credentials than {CREDENTIALS_FILE} gives ({})",
                status_cause(&status)
            ))),
        }
    };
    let silent = |_| unreachable(format!("no answer in {GREETING_TIMEOUT:?}"));
    tokio::time::timeout(GREETING_TIMEOUT, greeting).await.map_err(silent)?
}

async fn leader_through(seed: &str, credentials: Option<&Path>) -> Result<Nimbus, LookupError> {
    let (nimbus, reply) = greet(seed, credentials).await?;
    if reply.leading {
        return Ok(nimbus);
    }
    match greet(&reply.address, credentials).await {
        Ok((nimbus, reply)) if reply.leading => Ok(nimbus),
        _ => Err(LookupError::NoLeader(format!("the leading nimbus, {}, does not answer", reply.address))),
    }
}

/// Asks each seed in turn who leads, and waits out an election.
pub async fn find_leader(seeds: &[String], credentials: Option<&Path>) -> Result<Nimbus> {
    let started = Instant::now();
    let mut outage = Outage::default();
    loop {
        let (mut unreachable, mut leaderless) = (Vec::new(), None);
        for seed in seeds {
            match leader_through(seed, credentials).await {
                Ok(nimbus) => return Ok(nimbus),
                Err(LookupError::Unreachable(cause)) => unreachable.push(cause),
                Err(LookupError::Refused(cause)) => bail!(cause),
                Err(LookupError::NoLeader(cause)) => leaderless = Some(cause),
            }
        }
        match leaderless {
            Some(cause) if started.elapsed() > ELECTION_PATIENCE => bail!(cause),
            None if started.elapsed() > START_PATIENCE => bail!(
                "cannot reach nimbus at {}; start `gale dev` or `gale nimbus`, or check nimbus.seeds and \
                 nimbus.thrift.port",
                unreachable.join(", or at ")
            ),
            _ => outage.pause().await,
        }
    }
}

/// Every page of the list of topologies, as one.
pub async fn list_topologies(nimbus: &mut Nimbus) -> Result<ListTopologiesResponse> {
    let mut all = ListTopologiesResponse::default();
    let mut page_token = String::new();
    loop {
        let page = answer(nimbus.list_topologies(request(ListTopologiesRequest { page_token })).await)?;
        all.topologies.extend(page.topologies);
        all.problems.extend(page.problems);
        all.health.extend(page.health);
        page_token = page.next_page_token;
        if page_token.is_empty() {
            return Ok(all);
        }
    }
}
