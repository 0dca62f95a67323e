//! Whom a worker talks to: with credentials, the workers of its own topology; without, its own user.

use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Error, Result, ensure};
use gale_rpc::credentials::{Credentials, Role};
use gale_rpc::local::is_own_user;
use rustls::{ClientConnection, ServerConnection};

use super::connection::Connection;

pub struct Trust {
    /// Read for each connection, because the supervisor renews it.
    pub credentials_file: Option<PathBuf>,
    pub role: Role,
}

impl Trust {
    /// Secures a socket that this worker dialled. [`Self::verify`] must follow the other end's first words.
    pub fn open(&self, socket: TcpStream) -> Result<Connection> {
        let Some(file) = &self.credentials_file else { return Ok(Connection::plain(socket)?) };
        let config = Credentials::read(file)?.identity.client_config().map_err(Error::from_boxed)?;
        let session = ClientConnection::new(Arc::new(config), self.role.name().try_into()?)?;
        Ok(Connection::encrypted(socket, session.into())?)
    }

    /// Secures a socket that this worker accepted, and verifies its caller.
    pub fn admit(&self, socket: TcpStream) -> Result<Connection> {
        let connection = match &self.credentials_file {
            Some(file) => {
                let config = Credentials::read(file)?.identity.server_config().map_err(Error::from_boxed)?;
                Connection::encrypted(socket, ServerConnection::new(Arc::new(config))?.into())?
            }
            None => Connection::plain(socket)?,
        };
        self.verify(&connection).map(|()| connection)
    }

    /// The kernel names a socket's user only from when it is accepted until it is closed.
    pub fn verify(&self, connection: &Connection) -> Result<()> {
        if self.credentials_file.is_some() {
            let is_sibling = connection.role().as_ref() == Some(&self.role);
            ensure!(is_sibling, "its credentials are not those of this topology's workers");
        } else {
            let (local, peer) = (connection.socket.local_addr()?, connection.socket.peer_addr()?);
            ensure!(is_own_user(local, peer), "it has gone, or belongs to another user");
        }
        Ok(())
    }
}
