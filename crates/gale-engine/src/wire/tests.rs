//! Two real engines, joined by a wire that sends damaged copies ahead of each frame.

use std::collections::BTreeSet;

use fastrand::Rng;
use gale_model::launch::Status;

use super::*;
use crate::{
    Bolt, Collector, Engine, OpenFailure, Placement, Result, Spout, SpoutCollector, Streams, TopologyBuilder,
    Tuple,
};

const TUPLES: u64 = 60;
const COPIES_PER_FRAME: usize = 12;

struct Source(u64);

impl Spout for Source {
    type Id = u64;

    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n", "text", "list"]);
    }

    fn next_tuple(&mut self, out: &mut SpoutCollector<u64>) -> Result<()> {
        self.0 += 1;
        match self.0 {
            n @ ..=TUPLES => out.emit_with_id((n, "é".repeat(n as usize % 5), vec![n; 2]), n),
            _ => out.finish(),
        }
        Ok(())
    }
}

/// Reads every field, so that damage which the wire lets through is met.
struct Relay;

impl Bolt for Relay {
    fn declare(&self, streams: &mut Streams) {
        streams.declare(["n", "text", "list"]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        let text: &str = input.get("text")?;
        assert!(str::from_utf8(text.as_bytes()).is_ok());
        out.emit((input.get::<u64>("n")?, text, input.get::<Vec<u64>>("list")?));
        Ok(())
    }
}

fn engines() -> [Engine; 2] {
    let mut topology = TopologyBuilder::new("fuzz");
    topology.spout("source", || Source(0)).max_spout_pending(8);
    topology.bolt("relay", || Relay).parallelism(2).shuffle_grouping("source");
    topology.bolt("sink", || Relay).parallelism(2).fields_grouping("relay", ["text"]);
    let placement = Placement::local(topology.description(), 2).unwrap();
    [0, 1].map(|worker| {
        let placement = Placement { worker, ..placement.clone() };
        Engine::start(&topology, topology.description(), &placement, OpenFailure::GiveUp, |_, _| {
            anyhow::bail!("there is no store")
        })
        .unwrap()
    })
}

fn damaged(frame: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = frame.to_vec();
    for _ in 0..random.usize(1..3) {
        let at = random.usize(..bytes.len());
        match random.u8(..6) {
            0 => bytes[at] ^= 1 << random.u8(..8),
            1 => bytes[at] = random.u8(..),
            2 => bytes[at..].iter_mut().take(8).for_each(|byte| *byte = u8::MAX),
            3 => bytes.truncate(at + 1),
            // Another kind, receiver, sender or lane, and mostly one that exists.
            _ => {
                let (field, values) = random.choice([(4, 13), (5, 6), (9, 6), (13, 4)]).unwrap();
                bytes.get_mut(field).into_iter().for_each(|byte| *byte = random.u8(..values));
            }
        }
    }
    bytes
}

/// Passes on what one end has to send, and notes what became of each damaged copy.
fn carry(from: &Peer, outgoing: &mut Outgoing, to: &Peer, random: &mut Rng, seen: &mut BTreeSet<String>) {
    let mut bytes = Vec::new();
    from.send(outgoing, &mut bytes, Duration::from_micros(200)).unwrap();
    let mut rest = &bytes[..];
    while let Some(&length) = rest.first_chunk() {
        let mut frame = rest.split_off(..LENGTH_BYTES + u32::from_le_bytes(length) as usize).unwrap();
        let copies = if frame[LENGTH_BYTES] == kind::HEARTBEAT { 0 } else { COPIES_PER_FRAME };
        for _ in 0..copies {
            seen.insert(match to.receive(&mut &damaged(frame, random)[..]) {
                Ok(()) => "delivered".to_owned(),
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => "cut short".to_owned(),
                Err(error) => error.to_string(),
            });
        }
        to.receive(&mut frame).expect("a real frame is valid");
    }
}

#[test]
fn damaged_frames_are_refused_or_harm_no_executor() {
    let mut seen = BTreeSet::new();
    for seed in 0..100 {
        let (engines, mut random, started) = (engines(), Rng::with_seed(seed), Instant::now());
        let (peers, mut outgoing) = ([engines[0].peer(1), engines[1].peer(0)], <[Outgoing; 2]>::default());
        peers.iter().for_each(Peer::connected);
        engines.iter().for_each(|engine| engine.set_status(Status::Active));
        let has_failed = |engine: &Engine| engine.failure().is_some();
        let has_ended = |engine: &Engine| engine.wait(Some(Instant::now()));
        while !engines.iter().all(has_ended) && !engines.iter().any(has_failed) {
            assert!(started.elapsed() < Duration::from_secs(120), "seed {seed} does not end");
            for side in [0, 1] {
                carry(&peers[side], &mut outgoing[side], &peers[1 - side], &mut random, &mut seen);
            }
            // As a transport would after a refusal. It frees the trees that forged acks have spoilt.
            if random.u8(..8) == 0 {
                peers.iter().for_each(Peer::lost);
                peers.iter().for_each(Peer::connected);
            }
        }
        for engine in &engines {
            let errors = engine.report().components.into_iter().flat_map(|component| component.errors);
            let panic = errors.map(|error| error.message).find(|message| message.contains("panicked"));
            assert_eq!(engine.failure().or(panic), None, "seed {seed}");
        }
    }
    let refusals =
        ["kind", "length", "message", "receiver", "sender", "tuple"].map(|part| invalid(part).to_string());
    let expected = refusals.into_iter().chain(["delivered", "cut short"].map(String::from));
    assert_eq!(seen, expected.collect());
}

#[test]
fn a_frame_over_the_limit_is_refused_from_its_head_alone() {
    let [engine, _] = engines();
    let mut head = [0; HEAD_BYTES];
    head[LENGTH_BYTES] = kind::ACKS;
    head[..LENGTH_BYTES].copy_from_slice(&(HEAD_BYTES as u32 + (256 << 20)).to_le_bytes());
    let error = engine.peer(1).receive(&mut &head[..]).unwrap_err();
    assert_eq!(error.to_string(), "a frame has an invalid length");
}
