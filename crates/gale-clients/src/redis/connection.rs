//! Pipelines to whichever servers hold the keys.
//!
//! The client library's own Cluster connection takes a pipeline for one slot only, and repeats commands whose
//! fate is unknown. This one sends each master one pipeline, and repeats only what was redirected.

use std::time::Duration;

use anyhow::anyhow;
use foldhash::HashMap;
use futures_util::future::join_all;
use gale_kit::{Fault, FaultKind};
use redis::aio::MultiplexedConnection;
use redis::cluster_routing::Slot;
use redis::{
    Arg, AsyncConnectionConfig, Client, Cmd, ConnectionAddr, ConnectionInfo, ErrorKind, FromRedisValue,
    Pipeline, RedisError, RedisResult, Value, cmd,
};

use super::RedisServer;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_REDIRECTS: usize = 5;
/// Words of the replies with the code `ERR` whose cause is known. Any other is an outage, since proxies give that code
/// for a server that is down.
const SETUP_ERRORS: [&str; 6] =
    ["unknown command", "unknown subcommand", "password", "DB index", "SELECT", "cluster support"];
const RECORD_ERRORS: [&str; 8] = [
    "not an integer",
    "float",
    "would overflow",
    "NaN",
    "invalid longitude",
    "out of range",
    "maximum allowed size",
    "invalid bulk length",
];

/// Connections to the servers that hold the data. After an outage, drop it and connect again.
pub struct RedisConnection {
    /// How to reach a further node, but for its address.
    template: ConnectionInfo,
    nodes: Vec<(ConnectionAddr, MultiplexedConnection)>,
    /// Each slot's index in `nodes`; `None` outside a Cluster.
    owners: Option<HashMap<Slot, usize>>,
    is_direct: bool,
}

/// The commands for one node, each with its index among all commands, or `None` for an `ASKING`.
#[derive(Default)]
struct NodePipeline {
    pipeline: Pipeline,
    indexes: Vec<Option<usize>>,
}

impl NodePipeline {
    fn add(&mut self, index: Option<usize>, command: Cmd) {
        self.pipeline.add_command(command);
        self.indexes.push(index);
    }
}

impl RedisConnection {
    /// Connects through the first of the named servers that works.
    pub async fn connect(server: &RedisServer) -> Result<Self, Fault> {
        server.check().map_err(Fault::setup)?;
        let mut seeds = server.seeds().map_err(Fault::setup)?;
        // Servers that hang must not use up the time of every attempt.
        fastrand::shuffle(&mut seeds);
        let mut faults = Vec::new();
        for seed in &seeds {
            match Self::connect_through(seed, server).await {
                Ok(connection) => return Ok(connection),
                Err(fault) => faults.push(fault),
            }
        }
        Err(faults.into_iter().max_by_key(|fault| fault.kind != FaultKind::Outage).expect("there is a seed"))
    }

    async fn connect_through(seed: &ConnectionInfo, server: &RedisServer) -> Result<Self, Fault> {
        let template = server.signed_in(seed).map_err(Fault::setup)?;
        let mut this = Self { template, nodes: Vec::new(), owners: None, is_direct: true };
        if let Some(sentinel) = &server.sentinel {
            let name = &sentinel.master;
            let master: Option<(String, u16)> =
                ask(&mut open(seed).await?, cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(name)).await?;
            let (host, port) =
                master.ok_or_else(|| Fault::setup(anyhow!("the sentinel knows no master `{name}`")))?;
            // A former master that has become a replica answers writes with an error, which ends the session.
            this.node_at(&host, port).await?;
        } else if server.cluster.is_empty() {
            let mut connection = open(&this.template).await?;
            // Proxies, and users with few rights, may not know or run `INFO`.
            let info: String = ask(&mut connection, cmd("INFO").arg("cluster")).await.unwrap_or_default();
            if info.contains("cluster_enabled:1") {
                return Err(Fault::setup(anyhow!(
                    "this Redis is part of a Cluster: name it in `server.cluster`"
                )));
            }
            let id = match cmd("CLIENT").arg("ID").query_async::<u64>(&mut connection).await {
                // Only an answer tells a proxy from a server.
                Err(error) if error.is_io_error() => return Err(classify(&error)),
                answer => answer.map_err(|error| classify(&error)),
            };
            this.is_direct = id.is_ok() || info.contains("cluster_enabled:0") && is_denied(&id);
            this.nodes.push((seed.addr().clone(), connection));
        } else {
            this.learn_slots().await?;
        }
        Ok(this)
    }

    /// Connects to every master now, so that no batch is half sent while one of them is known to be away.
    async fn learn_slots(&mut self) -> Result<(), Fault> {
        let ranges: Vec<Vec<Value>> =
            ask(&mut open(&self.template).await?, cmd("CLUSTER").arg("SLOTS")).await?;
        let mut owners = HashMap::default();
        for range in &ranges {
            let (slots, host, port) =
                read_range(range).ok_or_else(|| Fault::outage(anyhow!("cannot read the slots {range:?}")))?;
            let node = self.node_at(&host, port).await?;
            owners.extend(slots.filter_map(Slot::new).map(|slot| (slot, node)));
        }
        if owners.is_empty() {
            return Err(Fault::outage(anyhow!("the Redis Cluster has assigned no slots")));
        }
        self.owners = Some(owners);
        Ok(())
    }

    /// The index in `nodes` of the server at this address. An empty host is the seed's.
    async fn node_at(&mut self, new_host: &str, new_port: u16) -> Result<usize, Fault> {
        let mut address = self.template.addr().clone();
        match &mut address {
            ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } => {
                *port = new_port;
                if !new_host.is_empty() {
                    new_host.trim_matches(['[', ']']).clone_into(host);
                }
            }
            _ => address = ConnectionAddr::Tcp(new_host.to_owned(), new_port),
        }
        if let Some(known) = self.nodes.iter().position(|(known, _)| *known == address) {
            return Ok(known);
        }
        let connection = open(&self.template.clone().set_addr(address.clone())).await?;
        self.nodes.push((address, connection));
        Ok(self.nodes.len() - 1)
    }

    /// Runs commands, and returns each one's reply. Their key is the word at `key_position`, counting the
    /// name as 0. Those with one key run in order. After a broken connection, a command may have run.
    pub async fn run(&mut self, commands: Vec<Cmd>, key_position: usize) -> Vec<RedisResult<Value>> {
        let mut replies = vec![Ok(Value::Nil); commands.len()];
        let mut pipelines = Vec::from_iter(self.nodes.iter().map(|_| NodePipeline::default()));
        for (index, command) in commands.into_iter().enumerate() {
            let owner = self.owners.as_ref().and_then(|owners| match command.args_iter().nth(key_position) {
                Some(Arg::Simple(key)) => owners.get(&Slot::for_key(key)).copied(),
                _ => None,
            });
            pipelines[owner.unwrap_or(0)].add(Some(index), command);
        }
        for _ in 0..=MAX_REDIRECTS {
            self.send(&pipelines, &mut replies).await;
            pipelines = self.follow_redirects(&pipelines, &replies).await;
            if pipelines.is_empty() {
                break;
            }
        }
        replies
    }

    async fn send(&mut self, pipelines: &[NodePipeline], replies: &mut [RedisResult<Value>]) {
        let busy = self.nodes.iter_mut().zip(pipelines).filter(|(_, queued)| !queued.indexes.is_empty());
        let requests = busy.map(async |((_, node), queued)| {
            (queued, node.send_packed_commands(&queued.pipeline, 0, queued.indexes.len()).await)
        });
        for (queued, result) in join_all(requests).await {
            let mut values = result.map(Vec::into_iter);
            for index in &queued.indexes {
                let value = values.as_mut().map(Iterator::next).map_err(|error| error.clone());
                if let Some(index) = *index {
                    replies[index] = value.and_then(|value| value.unwrap_or_default().extract_error());
                }
            }
        }
    }

    /// The redirected commands, by their new node. One that cannot be passed on keeps its error, which counts as an
    /// outage.
    async fn follow_redirects(
        &mut self,
        sent: &[NodePipeline],
        replies: &[RedisResult<Value>],
    ) -> Vec<NodePipeline> {
        let mut next = Vec::<NodePipeline>::new();
        let commands = sent.iter().flat_map(|queued| queued.indexes.iter().zip(queued.pipeline.cmd_iter()));
        for (&index, command) in commands.take(if self.owners.is_some() { usize::MAX } else { 0 }) {
            let Some(Err(error)) = index.map(|index| &replies[index]) else { continue };
            let Some((address, slot)) = error.redirect_node() else { continue };
            let Some((host, port)) = address.rsplit_once(':') else { continue };
            let Ok(port) = port.parse() else { continue };
            let Ok(node) = self.node_at(host, port).await else { break };
            next.resize_with(self.nodes.len(), NodePipeline::default);
            if error.code() == Some("ASK") {
                next[node].add(None, cmd("ASKING"));
            } else if let Some((owners, slot)) = self.owners.as_mut().zip(Slot::new(slot)) {
                owners.insert(slot, node);
            }
            next[node].add(index, command.clone());
        }
        next
    }

    /// Whether it leads to Redis itself. A proxy may send a script to a server that lacks some of its keys.
    pub fn is_direct(&self) -> bool {
        self.is_direct
    }

    /// Says what is to blame for an error in a reply on this connection.
    pub fn fault(&self, error: &RedisError) -> Fault {
        classify(error).context(match &self.nodes[..] {
            [(address, _)] => format!("Redis at {address}"),
            _ => "Redis Cluster".to_owned(),
        })
    }
}

fn is_denied<T>(reply: &Result<T, Fault>) -> bool {
    reply.as_ref().is_err_and(|fault| fault.to_string().starts_with("NOPERM"))
}

/// An entry of `CLUSTER SLOTS`: the first slot, the last, and the master's host and port.
fn read_range(range: &[Value]) -> Option<(std::ops::RangeInclusive<u16>, String, u16)> {
    let [first, last, Value::Array(master), ..] = range else { return None };
    let number = |value| u16::from_redis_value_ref(value).ok();
    let host = Option::<String>::from_redis_value_ref(master.first()?).ok()?;
    Some((number(first)?..=number(last)?, host.unwrap_or_default(), number(master.get(1)?)?))
}

async fn open(info: &ConnectionInfo) -> Result<MultiplexedConnection, Fault> {
    // The caller limits each batch's time. The client's own limit is half a second.
    let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
    let connect = async {
        let mut connection =
            Client::open(info.clone())?.get_multiplexed_async_connection_with_config(&config).await?;
        cmd("PING").exec_async(&mut connection).await.map(|()| connection)
    };
    let connected = match tokio::time::timeout(CONNECT_TIMEOUT, connect).await {
        Ok(result) => result.map_err(|error| classify(&error)),
        Err(_) => Err(Fault::outage(anyhow!("no answer within {CONNECT_TIMEOUT:?}"))),
    };
    connected.map_err(|fault| fault.context(format_args!("cannot connect to Redis at {}", info.addr())))
}

async fn ask<T: FromRedisValue>(connection: &mut MultiplexedConnection, question: &Cmd) -> Result<T, Fault> {
    question.query_async(connection).await.map_err(|error| classify(&error))
}

/// Says what is to blame for an error of Redis.
fn classify(error: &RedisError) -> Fault {
    let text = match (error.code(), error.detail()) {
        // Redis quotes the arguments of a command that it does not know, which may be AUTH or HELLO.
        (Some(code), Some(detail)) => {
            format!("{code} {}", detail.split_once(", with args").map_or(detail, |(start, _)| start))
        }
        _ => error.to_string(),
    };
    let says = |parts: &[&str]| parts.iter().any(|part| text.contains(part));
    let kind = match (error.code(), error.kind()) {
        (Some("ERR"), _) if says(&SETUP_ERRORS) => FaultKind::Setup,
        (Some("ERR"), _) if says(&RECORD_ERRORS) => FaultKind::Record,
        (Some("WRONGTYPE" | "INVALIDOBJ" | "CROSSSLOT"), _) => FaultKind::Record,
        (Some("NOPERM"), _) if text.contains("key") => FaultKind::Record,
        (Some("NOAUTH" | "WRONGPASS" | "NOPERM" | "DENIED"), _) => FaultKind::Setup,
        (_, ErrorKind::AuthenticationFailed | ErrorKind::InvalidClientConfig) => FaultKind::Setup,
        _ if text.contains("invalid peer certificate") => FaultKind::Setup,
        _ => FaultKind::Outage,
    };
    Fault::new(kind, anyhow!(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_refusal_blames_a_record() {
        for (reply, kind) in [
            ("ERR Connection refused", FaultKind::Outage),
            ("ERR max number of clients reached", FaultKind::Outage),
            ("ERR DB index is out of range", FaultKind::Setup),
            ("ERR value is not an integer or out of range", FaultKind::Record),
        ] {
            let reply =
                redis::parse_redis_value(format!("-{reply}\r\n").as_bytes()).and_then(Value::extract_error);
            assert_eq!(classify(&reply.unwrap_err()).kind, kind);
        }
    }
}
