//! Without credentials, a process serves only its own user. The kernel knows who is at the other end of a
//! loopback connection.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::MetadataExt;

const ROOT: u32 = 0;
/// The kernel's tables can skip a line when other sockets close during the read.
const ATTEMPTS: usize = 3;

/// Whether the peer of a connection that was accepted at `local` is this process's user, or root.
pub fn is_own_user(local: SocketAddr, peer: SocketAddr) -> bool {
    // An IPv6 socket can reach an IPv4 listener, and is then listed with a mapped address.
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().cycle().take(2 * ATTEMPTS);
    let files = tables.filter_map(|table| File::open(table).ok());
    let mut lines = files.flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
    let owner = lines.find_map(|line| owner(&line, peer, local));
    owner.is_some_and(|owner| owner == ROOT || fs::metadata("/proc/self").is_ok_and(|own| own.uid() == owner))
}

/// The user of the socket in this line of a table, if it is the one from `from` to `to`.
fn owner(line: &str, from: SocketAddr, to: SocketAddr) -> Option<u32> {
    let mut fields = line.split_whitespace().skip(1);
    let is =
        |field, expected: SocketAddr| address(field) == Some((expected.ip().to_canonical(), expected.port()));
    if !(is(fields.next()?, from) && is(fields.next()?, to)) {
        return None;
    }
    let (user, inode) = (fields.nth(4)?, fields.nth(1)?);
    // A socket that its process has closed has no inode, and is listed as root's whoever had it.
    (inode != "0").then(|| user.parse().ok())?
}

/// `address:port` in hex, with the address in 32-bit words of this machine's byte order.
fn address(field: &str) -> Option<(IpAddr, u16)> {
    let (words, port) = field.split_once(':')?;
    let word = |index: usize| {
        Some(u32::from_str_radix(words.get(8 * index..8 * index + 8)?, 16).ok()?.to_ne_bytes())
    };
    let ip = match words.len() {
        8 => IpAddr::from(word(0)?),
        _ => {
            IpAddr::from(<[u8; 16]>::try_from([word(0)?, word(1)?, word(2)?, word(3)?].as_flattened()).ok()?)
        }
    };
    Some((ip.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn an_open_connection_is_its_users_and_a_closed_one_nobodys() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let local = listener.local_addr().unwrap();
        let client = TcpStream::connect(local).unwrap();
        let (_accepted, peer) = listener.accept().unwrap();
        assert!(is_own_user(local, peer));
        drop(client);
        assert!(!is_own_user(local, peer));
    }

    #[test]
    #[cfg(target_endian = "little")]
    fn a_mapped_address_is_the_same_address() {
        let host = "0000000000000000FFFF00000100007F";
        let line =
            format!(" 3: {host}:9C40 {host}:19E3 01 00000000:00000000 00:00000000 00000000  1000 0 4242 1");
        let (from, to) = ("127.0.0.1:40000".parse().unwrap(), "127.0.0.1:6627".parse().unwrap());
        assert_eq!((owner(&line, from, to), owner(&line, to, from)), (Some(1000), None));
    }
}
