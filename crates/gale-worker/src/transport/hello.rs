//! What two workers say before any frame: each sends a 32-bit length and a [`Hello`], the dialler first.

use std::io::{Read, Write};

use anyhow::{Result, ensure};
use gale_model::format::Versioned;
use serde::{Deserialize, Serialize};

const MAX_HELLO_BYTES: u32 = 4096;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hello {
    pub topology_id: String,
    pub generation: u64,
    pub from: WorkerIdentity,
    /// Whom the speaker takes the other for.
    pub to: WorkerIdentity,
}

/// A worker's index, and which of the processes that have had that index it is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkerIdentity {
    pub worker: usize,
    pub epoch: u64,
}

impl Versioned for Hello {
    const KIND: &'static str = "gale-hello";
    const VERSION: u32 = gale_engine::wire::VERSION;
}

#[derive(Debug, PartialEq)]
pub enum PeerVerdict {
    Peer,
    /// The other end is not the worker that this one wants, for this reason.
    Stranger(&'static str),
    /// The other end knows of a worker that has taken this one's place.
    Replaced,
}

impl Hello {
    pub fn write(&self, stream: &mut impl Write) -> Result<()> {
        let body = self.encode();
        Ok(stream.write_all(&[&(body.len() as u32).to_le_bytes()[..], &body].concat())?)
    }

    pub fn read(stream: &mut impl Read) -> Result<Self> {
        let mut length = [0; 4];
        stream.read_exact(&mut length)?;
        let length = u32::from_le_bytes(length);
        ensure!(length <= MAX_HELLO_BYTES, "it does not speak the protocol of Gale's workers");
        let mut body = vec![0; length as usize];
        stream.read_exact(&mut body)?;
        Ok(Self::decode(&body)?)
    }

    /// What the sender of this hello makes of the other's. Both ends agree on whether to go on.
    pub fn judge(&self, theirs: &Hello) -> PeerVerdict {
        if theirs.topology_id != self.topology_id {
            PeerVerdict::Stranger("it belongs to another topology")
        } else if theirs.generation != self.generation {
            PeerVerdict::Stranger("it belongs to another assignment of this topology")
        } else if (theirs.from.worker, theirs.to.worker) != (self.to.worker, self.from.worker) {
            PeerVerdict::Stranger("it is not the worker that was expected")
        } else if theirs.to.epoch > self.from.epoch {
            PeerVerdict::Replaced
        } else if theirs.from.epoch < self.to.epoch {
            PeerVerdict::Stranger("it has been replaced")
        } else {
            PeerVerdict::Peer
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hello(from: (usize, u64), to: (usize, u64)) -> Hello {
        let identity = |(worker, epoch)| WorkerIdentity { worker, epoch };
        Hello { topology_id: "t-1-0".into(), generation: 1, from: identity(from), to: identity(to) }
    }

    #[test]
    fn a_replaced_worker_is_refused_and_learns_of_it() {
        let (stale, informed) = (hello((0, 1), (1, 1)), hello((1, 1), (0, 2)));
        assert_eq!(stale.judge(&informed), PeerVerdict::Replaced);
        assert_eq!(informed.judge(&stale), PeerVerdict::Stranger("it has been replaced"));
    }

    #[test]
    fn a_newer_worker_is_accepted_before_nimbus_has_announced_it() {
        let (newer, uninformed) = (hello((0, 2), (1, 1)), hello((1, 1), (0, 1)));
        assert_eq!(
            [newer.judge(&uninformed), uninformed.judge(&newer)],
            [PeerVerdict::Peer, PeerVerdict::Peer]
        );
    }

    #[test]
    fn a_damaged_hello_is_an_error_or_is_judged_by_what_it_says() {
        let (ours, mut real, mut random) = (hello((0, 1), (1, 1)), Vec::new(), fastrand::Rng::with_seed(1));
        hello((1, 1), (0, 1)).write(&mut real).unwrap();
        let [mut unreadable, mut refused, mut accepted] = [0; 3];
        for _ in 0..50_000 {
            let mut bytes = real.clone();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..bytes.len());
                match random.u8(..4) {
                    0 => bytes[at] = random.u8(..),
                    1 => bytes[at] = random.u8(b'0'..=b'9'),
                    2 => bytes.insert(at, real[random.usize(..real.len())]),
                    _ => bytes.truncate(at + 1),
                }
            }
            match Hello::read(&mut &bytes[..]) {
                Err(_) => unreadable += 1,
                Ok(theirs) if ours.judge(&theirs) != PeerVerdict::Peer => refused += 1,
                Ok(Hello { topology_id, generation, from, to }) => {
                    assert_eq!((&*topology_id, generation, from.worker, to.worker), ("t-1-0", 1, 1, 0));
                    assert!(from.epoch >= 1 && to.epoch <= 1);
                    accepted += 1;
                }
            }
        }
        assert!(unreadable > 0 && refused > 0 && accepted > 0);
    }

    #[test]
    fn other_topologies_and_junk_are_refused() {
        let other = Hello { topology_id: "u-2-0".into(), ..hello((1, 1), (0, 1)) };
        assert_eq!(
            hello((0, 1), (1, 1)).judge(&other),
            PeerVerdict::Stranger("it belongs to another topology")
        );
        let error = Hello::read(&mut &b"GET / HTTP/1.1\r\n\r\n"[..]).unwrap_err();
        assert_eq!(error.to_string(), "it does not speak the protocol of Gale's workers");
    }
}
