//! Receiving a submitted package and checking all of it.

use std::io::BufReader;

use gale_cluster::blocking;
use gale_cluster::client::CALL_TIMEOUT;
use gale_cluster::package::{self, Digest, Library, PackageError};
use gale_model::manifest::Manifest;
use gale_proto::v1::submit_topology_request::Part;
use gale_proto::v1::{SubmitHeader, SubmitTopologyRequest};
use tempfile::NamedTempFile;
use tonic::{Status, Streaming};

/// A whole, sound package in a file that deletes itself unless it is added to the library.
pub struct Upload {
    pub header: SubmitHeader,
    pub manifest: Manifest,
    pub package: Digest,
    pub file: NamedTempFile,
}

pub async fn receive(
    library: &Library,
    mut parts: Streaming<SubmitTopologyRequest>,
) -> Result<Upload, Status> {
    let Some(Part::Header(header)) = next(&mut parts).await? else {
        return Err(Status::invalid_argument("a submit must start with its header"));
    };
    let expected = header.package_bytes;
    package::check_size(expected).map_err(refusal)?;
    let mut receiver = library.receiver().map_err(refusal)?;
    while let Some(part) = next(&mut parts).await? {
        let Part::Chunk(chunk) = part else {
            return Err(Status::invalid_argument("a submit has one header"));
        };
        receiver.push(&chunk).await.map_err(refusal)?;
        if receiver.bytes() > expected {
            return Err(Status::invalid_argument(format!("the upload is longer than its {expected} bytes")));
        }
    }
    if receiver.bytes() < expected {
        let arrived = receiver.bytes();
        return Err(Status::invalid_argument(format!(
            "the upload was cut off at {arrived} of {expected} bytes"
        )));
    }
    let (file, package) = receiver.finish().await.map_err(refusal)?;
    let (manifest, file) = blocking(move || (package::inspect(BufReader::new(file.as_file())), file)).await;
    Ok(Upload { header, manifest: manifest.map_err(refusal)?, package, file })
}

async fn next(parts: &mut Streaming<SubmitTopologyRequest>) -> Result<Option<Part>, Status> {
    let message = tokio::time::timeout(CALL_TIMEOUT, parts.message()).await;
    Ok(message
        .map_err(|_| Status::deadline_exceeded("the upload stalled"))??
        .and_then(|message| message.part))
}

pub fn refusal(error: PackageError) -> Status {
    match error {
        PackageError::Local(..) => Status::resource_exhausted(format!("nimbus {error}")),
        _ => Status::invalid_argument(error.to_string()),
    }
}
