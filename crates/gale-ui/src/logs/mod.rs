//! Logs over HTTP. The log viewer reads its own host's folder; the UI asks the daemon that has the file.

mod html;
mod json;
mod storm;

use std::collections::HashMap;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::header;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use gale_cluster::client::request;
use gale_cluster::logs::{LogClient, LogFolder, LogListing, LogName, LogSource, MAX_CHUNK_BYTES};
use gale_proto::v1::{
    ListLogsRequest, LocateLogRequest, LogChunk, LogMatches, LogPlace, ReadLogRequest, SearchLogRequest,
};
use gale_rpc::v1::log_service_server::LogService;
use parking_lot::Mutex;
use tonic::Status;

use crate::{App, Caller, WebError};

/// What a read gives unless it is told otherwise. It is Storm's.
const PAGE_BYTES: u64 = 51_200;

/// Where a server finds logs.
#[derive(Clone)]
pub enum Logs {
    Host(LogFolder),
    Cluster(App),
}

/// Connections by source. Following a log then needs no nimbus, and goes on while there is none.
#[derive(Default)]
pub struct Connections(Mutex<HashMap<String, LogClient>>);

/// One host's logs.
#[derive(Clone)]
enum LogLocation {
    Here(LogFolder),
    There { app: App, source: String, client: LogClient },
}

pub fn routes(logs: Logs) -> Router {
    let index = matches!(logs, Logs::Host(_)).then(|| Router::new().route("/", get(html::index)));
    let routes = json::routes().merge(storm::routes()).merge(index.unwrap_or_default());
    routes.route_layer(middleware::from_fn(for_admins)).with_state(logs)
}

/// A log can hold any tuple, and whatever else a topology prints.
async fn for_admins(caller: Caller, request: Request, next: Next) -> Result<Response, WebError> {
    caller.require_admin()?;
    Ok(next.run(request).await)
}

impl Logs {
    /// The logs of one topology, or of all if that is empty, at one source or at all if that is empty.
    pub async fn survey(&self, source: &str, topology: &str) -> Result<LogListing, WebError> {
        match self {
            Self::Host(folder) => {
                let listing =
                    folder.list_logs(request(ListLogsRequest { topology: topology.to_owned() })).await?;
                let files = listing.into_inner().files.into_iter().map(|file| (LogSource::default(), file));
                Ok(LogListing { files: files.collect(), problems: Vec::new() })
            }
            Self::Cluster(app) => {
                Ok(LogListing::take(&sources(app, source).await?, app.credentials(), topology).await?)
            }
        }
    }

    /// Without a source, the one host that has the file.
    async fn location(&self, source: &str, file: &str) -> Result<LogLocation, WebError> {
        let app = match self {
            Self::Host(folder) => return Ok(LogLocation::Here(folder.clone())),
            Self::Cluster(app) => app.clone(),
        };
        let source = if source.is_empty() { self.holder(file).await? } else { source.to_owned() };
        let known = app.log_connections().0.lock().get(&source).cloned();
        let client = match known {
            Some(client) => client,
            None => {
                let client = sources(&app, &source).await?[0].connect(app.credentials()).await?;
                app.log_connections().0.lock().insert(source.clone(), client.clone());
                client
            }
        };
        Ok(LogLocation::There { app, source, client })
    }

    async fn holder(&self, file: &str) -> Result<String, WebError> {
        let missing = || WebError::not_found(format!("there is no log {file:?}"));
        let topology = LogName::parse(file).ok_or_else(missing)?.worker.map_or("", |(topology, _)| topology);
        let files = self.survey("", topology).await?.files;
        let holders =
            Vec::from_iter(files.iter().filter(|(_, listed)| listed.name == file).map(|(source, _)| source));
        let first = holders.first().ok_or_else(missing)?;
        if holders.iter().any(|other| other.host() != first.host()) {
            let all =
                Vec::from_iter(holders.iter().map(|source| format!("{} ({})", source.id, source.host())));
            let message = format!("several hosts have that log; give one as `source`: {}", all.join(", "));
            return Err(WebError::bad_request(message));
        }
        Ok(first.id.clone())
    }
}

/// All sources, or the one that is named.
async fn sources(app: &App, source: &str) -> Result<Vec<LogSource>, WebError> {
    let mut sources = LogSource::all(&mut app.nimbus().await?).await?;
    sources.retain(|known| source.is_empty() || known.id == source);
    if sources.is_empty() && !source.is_empty() {
        return Err(WebError::not_found(format!("no supervisor or nimbus `{source}` is running")));
    }
    Ok(sources)
}

impl LogLocation {
    async fn read(&self, wanted: ReadLogRequest) -> Result<LogChunk, WebError> {
        self.outcome(match self {
            Self::Here(folder) => folder.read_log(request(wanted)).await,
            Self::There { client, .. } => client.clone().read_log(request(wanted)).await,
        })
    }

    async fn search(&self, wanted: SearchLogRequest) -> Result<LogMatches, WebError> {
        self.outcome(match self {
            Self::Here(folder) => folder.search_log(request(wanted)).await,
            Self::There { client, .. } => client.clone().search_log(request(wanted)).await,
        })
    }

    async fn locate(&self, wanted: LocateLogRequest) -> Result<LogPlace, WebError> {
        self.outcome(match self {
            Self::Here(folder) => folder.locate_log(request(wanted)).await,
            Self::There { client, .. } => client.clone().locate_log(request(wanted)).await,
        })
    }

    /// A daemon that has failed may come back at another address.
    fn outcome<T>(&self, reply: Result<tonic::Response<T>, Status>) -> Result<T, WebError> {
        let reply = reply.map(tonic::Response::into_inner).map_err(WebError::from);
        if let (Err(error), Self::There { app, source, .. }) = (&reply, self)
            && error.status.is_server_error()
        {
            app.log_connections().0.lock().remove(source);
        }
        reply
    }

    /// Sends the file as it is now, a chunk at a time. If it is rotated away meanwhile, the answer breaks off.
    async fn download(self, file: String) -> Result<Response, WebError> {
        let LogChunk { file, size, .. } = self.read(ReadLogRequest { file, ..Default::default() }).await?;
        let saved_as = file.replace(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c), "-");
        let chunks = futures_util::stream::try_unfold(
            (self, file, 0, 0),
            move |(location, file, start, mark)| async move {
                if start >= size {
                    return Ok(None);
                }
                let length = MAX_CHUNK_BYTES.min(size - start);
                let wanted = ReadLogRequest {
                    file: file.clone(),
                    start: Some(start),
                    length,
                    mark,
                    ..Default::default()
                };
                let chunk = location.read(wanted).await.map_err(|error| error.message)?;
                if chunk.rotated || chunk.data.is_empty() {
                    return Err("the log was rotated".to_owned());
                }
                let next = (location, file, start + chunk.data.len() as u64, chunk.mark);
                Ok(Some((chunk.data, next)))
            },
        );
        let headers = [
            (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
            (header::CONTENT_LENGTH, size.to_string()),
            (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{saved_as}\"")),
        ];
        Ok((headers, Body::from_stream(chunks)).into_response())
    }
}
