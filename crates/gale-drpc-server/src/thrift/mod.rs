//! Storm's Thrift port: framed transport, one call at a time on each connection.

mod wire;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use gale_cluster::entry::http::OWN_USER_ONLY;
use gale_cluster::entry::{Connection, Peer, Port};
use gale_model::thrift::{Reader, VERSION};
use gale_rpc::credentials::Credentials;
use rustls::ServerConfig;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::time::timeout;

use self::wire::Fault;
use crate::dispatcher::Dispatcher;
use crate::settings::{Callers, Settings};
use crate::{MAX_CONNECTIONS, TRANSFER_TIMEOUT};

/// What is kept of a frame that is refused, so that the reply can name its call.
const HEADER_BYTES: usize = 256;
/// How long a caller that is not let in may hold its connection.
const STRANGER_TIMEOUT: Duration = Duration::from_secs(5);
const TLS_ONLY: &str = "this port needs TLS and a certificate of the cluster; see gale.drpc.callers";

pub async fn serve(port: Port, dispatcher: &Arc<Dispatcher>) -> Infallible {
    let shared = Arc::clone(dispatcher);
    port.serve(MAX_CONNECTIONS, || tls(&dispatcher.settings), move |connection| speak(connection, shared))
        .await
}

/// Thrift has no place for a token, so a certificate proves who calls.
fn tls(settings: &Settings) -> Result<Option<ServerConfig>> {
    match &settings.daemon.credentials {
        Some(file) if settings.callers != Callers::Anyone => {
            Credentials::read(file)?.identity.server_config().map(Some).map_err(anyhow::Error::from_boxed)
        }
        _ => settings.tls.config(),
    }
}

async fn speak(Connection { stream, peer, role }: Connection, dispatcher: Arc<Dispatcher>) -> Result<()> {
    let admission = match (peer, dispatcher.settings.callers) {
        (Peer::OwnUser, _) | (_, Callers::Anyone) => Ok(()),
        (Peer::OtherUser, _) => Err(OWN_USER_ONLY),
        (Peer::WithoutTls, _) => Err(TLS_ONLY),
        (Peer::Secured, callers) => callers.admit(role.as_ref()),
    };
    let mut stream = BufReader::new(stream);
    if admission.is_err() {
        return timeout(STRANGER_TIMEOUT, answer(&mut stream, &dispatcher, admission)).await?;
    }
    while !stream.fill_buf().await?.is_empty() {
        answer(&mut stream, &dispatcher, admission).await?;
    }
    Ok(())
}

/// Serves one call. An error ends the connection.
async fn answer(
    stream: &mut (impl AsyncBufRead + AsyncWrite + Unpin),
    dispatcher: &Dispatcher,
    admission: Result<(), &'static str>,
) -> Result<()> {
    let length = timeout(TRANSFER_TIMEOUT, stream.read_u32()).await??;
    if length.to_be_bytes().starts_with(&VERSION) {
        let fault = Fault::Malformed("this port needs TFramedTransport, as Storm's does");
        send(stream, &wire::reply(wire::UNKNOWN_CALL, Err(fault))[4..]).await?;
        bail!("the client sends no frames");
    }
    let length = length as usize;
    let room =
        admission.map_err(Fault::Refused).and_then(|()| dispatcher.make_room(length).map_err(Fault::Drpc));
    let mut frame = vec![0; if room.is_ok() { length } else { length.min(HEADER_BYTES) }];
    timeout(TRANSFER_TIMEOUT, stream.read_exact(&mut frame)).await??;
    let mut reader = Reader(&frame);
    let header = wire::header(&mut reader).context("it is not a Thrift call")?;
    if frame.len() < length {
        // A client reads its reply only once it has written all.
        let mut rest = (&mut *stream).take((length - frame.len()) as u64);
        timeout(TRANSFER_TIMEOUT, tokio::io::copy_buf(&mut rest, &mut tokio::io::sink())).await??;
    }
    let outcome = match room.and_then(|room| Ok((room, wire::arguments(&mut reader, header)?))) {
        Ok((_room, (function, args))) => tokio::select! {
            biased;
            outcome = dispatcher.execute(function, args.to_owned()) => outcome.map_err(Fault::Drpc),
            () = hang_up(stream) => bail!("the client has gone"),
        },
        Err(fault) => Err(fault),
    };
    send(stream, &wire::reply(header, outcome)).await
}

/// Returns if the client closes its connection before it sends another call.
async fn hang_up(stream: &mut (impl AsyncBufRead + Unpin)) {
    if stream.fill_buf().await.is_ok_and(|next| !next.is_empty()) {
        std::future::pending().await
    }
}

async fn send(stream: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) -> Result<()> {
    let write = async {
        stream.write_all(bytes).await?;
        stream.flush().await
    };
    Ok(timeout(TRANSFER_TIMEOUT, write).await??)
}
