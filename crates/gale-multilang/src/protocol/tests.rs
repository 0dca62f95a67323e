use fastrand::Rng;
use gale_model::value::{OwnedRow, Values};
use serde_json::json;

use super::*;

const CODECS: [Codec; 2] = [Codec::Json, Codec::MessagePack];

fn random_value(rng: &mut Rng, depth: u32) -> serde_json::Value {
    let text = |rng: &mut Rng| {
        let pieces = ["end", "\n", "\nend\n", "\"", "\\", "é", "🌬", "\0", "a"];
        (0..rng.usize(..200) >> rng.u32(..8)).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>()
    };
    match rng.u8(..if depth == 0 { 6 } else { 8 }) {
        0 => json!(null),
        1 => json!(rng.bool()),
        2 => json!(rng.i64(..) >> rng.u32(..64)),
        3 => json!(rng.u64(..) >> rng.u32(..64)),
        4 => json!(f64::from_bits(rng.u64(..))),
        5 => json!(text(rng)),
        6 => (0..rng.usize(..20)).map(|_| random_value(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..20)).map(|_| (text(rng), random_value(rng, depth - 1))).collect(),
    }
}

fn row(values: &impl Values) -> Result<OwnedRow> {
    Ok(values.to_row(&mut Vec::new())?.into())
}

/// The tuples of the emits in `bytes`, which arrive in pieces of random length.
fn emitted(codec: Codec, bytes: &[u8], rng: &mut Rng) -> Result<Vec<OwnedRow>> {
    let (mut start, mut end, mut scan, mut rows) = (0, 0, Scan::default(), Vec::new());
    while end < bytes.len() {
        end = bytes.len().min(end + rng.usize(1..40));
        while let Some((raw, length)) = codec.split(&bytes[start..end], &mut scan)? {
            start += length;
            if let Message::Emit(emit) = Message::parse(raw)? {
                rows.push(row(&emit.tuple)?);
            }
        }
    }
    Ok(rows)
}

#[test]
fn any_values_arrive_exactly_however_the_bytes_are_cut_and_damage_never_panics() {
    let rng = &mut Rng::with_seed(1);
    for codec in CODECS.into_iter().cycle().take(400) {
        let (mut bytes, mut sent) = (Vec::new(), Vec::new());
        for _ in 0..3 {
            let tuple: Vec<_> = (0..rng.usize(..4)).map(|_| random_value(rng, 2)).collect();
            codec.write(&json!({"command": "emit", "tuple": tuple}), &mut bytes).unwrap();
            sent.push(row(&tuple).unwrap());
        }
        assert_eq!(emitted(codec, &bytes, rng).unwrap(), sent);
        let damaged = rng.usize(..bytes.len());
        bytes[damaged] = rng.u8(..);
        drop(emitted(codec, &bytes, rng));
    }
}

#[test]
fn json_may_have_blank_lines_several_lines_and_crlf() {
    let bytes = b"\r\n\r\n{\"command\":\r\n \"emit\", \"tuple\": [ 1 , \"end\" ], \"x\": {}}\r\n\r\nend\r\n";
    assert_eq!(emitted(Codec::Json, bytes, &mut Rng::with_seed(1)).unwrap(), [row(&(1, "end")).unwrap()]);
}

#[test]
fn what_cannot_be_a_tuple_is_refused_with_its_cause() {
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let cases = [
        ("[18446744073709551616]", "does not fit in 64 bits"),
        ("7", "is not a list"),
        ("[1 2]", "malformed at `2`"),
        ("[1,]", "malformed"),
        ("[[1}]", "not closed"),
        ("[{1}]", "without a value"),
        ("[nil]", "`nil` is not a value"),
        (&deep, "nest at most"),
    ];
    for (tuple, cause) in cases {
        let bytes = format!("{{\"command\": \"emit\", \"tuple\": {tuple}}}\nend\n");
        let error = emitted(Codec::Json, bytes.as_bytes(), &mut Rng::with_seed(1)).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
