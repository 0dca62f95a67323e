//! A host's log folder: writing a daemon's own log, reading any log in it, and doing so from another host.

mod folder;
mod locate;
mod own;
mod read;
mod remote;
mod rotating;
mod search;
#[cfg(test)]
mod tests;

pub use folder::{LogFolder, LogName};
use gale_proto::v1::{
    ListLogsRequest, LocateLogRequest, LogChunk, LogFiles, LogMatches, LogPlace, ReadLogRequest,
    SearchLogRequest,
};
use gale_rpc::v1::log_service_server::LogService;
pub use own::DaemonLog;
pub use read::MAX_CHUNK_BYTES;
pub use remote::{LogClient, LogListing, LogSource};
pub use rotating::RotatingLog;
use tonic::{Request, Response, Status};

type Reply<T> = Result<Response<T>, Status>;

impl LogFolder {
    async fn answer<Q: Send + 'static, A: Send + 'static>(
        &self,
        request: Request<Q>,
        work: fn(&Self, &Q) -> Result<A, Status>,
    ) -> Reply<A> {
        let (folder, request) = (self.clone(), request.into_inner());
        crate::blocking(move || work(&folder, &request)).await.map(Response::new)
    }
}

#[tonic::async_trait]
impl LogService for LogFolder {
    async fn list_logs(&self, request: Request<ListLogsRequest>) -> Reply<LogFiles> {
        self.answer(request, |folder, request| Ok(LogFiles { files: folder.list(&request.topology) })).await
    }

    async fn read_log(&self, request: Request<ReadLogRequest>) -> Reply<LogChunk> {
        self.answer(request, read::read).await
    }

    async fn search_log(&self, request: Request<SearchLogRequest>) -> Reply<LogMatches> {
        self.answer(request, search::search).await
    }

    async fn locate_log(&self, request: Request<LocateLogRequest>) -> Reply<LogPlace> {
        self.answer(request, locate::locate).await
    }
}
