//! A socket to another worker, in two halves that block independently, with or without TLS.
//!
//! The halves share one TLS session. They hold its lock only to encrypt or decrypt in memory, so a full socket
//! never stops the reader, nor a quiet one the writer.

use std::io::{self, IoSlice, Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use gale_rpc::credentials::Role;
use parking_lot::Mutex;

use super::HANDSHAKE_TIMEOUT;

/// The most that is encrypted for one system call, or read by one.
const SEALED_BYTES: usize = 64 << 10;

type Session = Arc<Mutex<rustls::Connection>>;

pub struct Connection {
    pub socket: Arc<TcpStream>,
    pub reader: Reader,
    pub writer: Writer,
}

pub enum Reader {
    Plain(Arc<TcpStream>),
    Tls(TlsReader),
}

pub enum Writer {
    Plain(Arc<TcpStream>),
    Tls(TlsWriter),
}

pub struct TlsReader {
    socket: Arc<TcpStream>,
    session: Session,
    sealed: Box<[u8]>,
    /// The part of `sealed` that the session has yet to take.
    unread: Range<usize>,
}

pub struct TlsWriter {
    socket: Arc<TcpStream>,
    session: Session,
    sealed: Vec<u8>,
}

impl Connection {
    pub fn plain(socket: TcpStream) -> io::Result<Self> {
        let socket = prepare(socket)?;
        let (reader, writer) = (Reader::Plain(Arc::clone(&socket)), Writer::Plain(Arc::clone(&socket)));
        Ok(Self { socket, reader, writer })
    }

    /// Completes the session's handshake.
    pub fn encrypted(socket: TcpStream, mut session: rustls::Connection) -> io::Result<Self> {
        session.set_buffer_limit(Some(SEALED_BYTES));
        let (socket, session) = (prepare(socket)?, Arc::new(Mutex::new(session)));
        let mut reader = TlsReader {
            socket: Arc::clone(&socket),
            session: Arc::clone(&session),
            sealed: vec![0; SEALED_BYTES].into(),
            unread: 0..0,
        };
        let mut writer = TlsWriter { socket: Arc::clone(&socket), session, sealed: Vec::new() };
        // For the whole handshake, so that a caller cannot keep its place by sending a byte at a time.
        let deadline = Instant::now() + HANDSHAKE_TIMEOUT;
        writer.flush()?;
        while writer.session.lock().is_handshaking() {
            let left = deadline.checked_duration_since(Instant::now()).filter(|left| !left.is_zero());
            socket.set_read_timeout(Some(left.ok_or(io::ErrorKind::TimedOut)?))?;
            // After a failure too, since an alert then tells the other end why.
            let (read, written) = (reader.advance(), writer.flush());
            read.and(written)?;
        }
        socket.set_read_timeout(Some(HANDSHAKE_TIMEOUT))?;
        Ok(Self { socket, reader: Reader::Tls(reader), writer: Writer::Tls(writer) })
    }

    /// The role in the other end's certificate.
    pub fn role(&self) -> Option<Role> {
        let Reader::Tls(reader) = &self.reader else { return None };
        Role::of(reader.session.lock().peer_certificates()?)
    }
}

fn prepare(socket: TcpStream) -> io::Result<Arc<TcpStream>> {
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(HANDSHAKE_TIMEOUT))?;
    Ok(Arc::new(socket))
}

impl TlsReader {
    /// Gives the session more to decrypt, and waits for the socket if there is none.
    fn advance(&mut self) -> io::Result<()> {
        if self.unread.is_empty() {
            self.unread = 0..(&*self.socket).read(&mut self.sealed)?;
        }
        let mut session = self.session.lock();
        match session.read_tls(&mut &self.sealed[self.unread.clone()])? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            taken => self.unread.start += taken,
        }
        session.process_new_packets().map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))?;
        Ok(())
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => (&**socket).read(buffer),
            Self::Tls(reader) => loop {
                let result = reader.session.lock().reader().read(buffer);
                match result {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => reader.advance()?,
                    result => return result,
                }
            },
        }
    }
}

impl TlsWriter {
    /// Sends all that the session has encrypted, with any answer that the reader has made it owe.
    fn flush(&mut self) -> io::Result<()> {
        self.sealed.clear();
        let mut session = self.session.lock();
        while session.wants_write() {
            session.write_tls(&mut self.sealed)?;
        }
        drop(session);
        (&*self.socket).write_all(&self.sealed)
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, slices: &[IoSlice]) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => (&**socket).write_vectored(slices),
            Self::Tls(writer) => {
                let taken = writer.session.lock().writer().write_vectored(slices)?;
                writer.flush().map(|()| taken)
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
