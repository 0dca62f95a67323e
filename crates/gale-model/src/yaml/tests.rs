use proptest::prelude::*;
use serde_json::json;

use super::*;

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "a: é\nlist:\n  - 1\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("---\n{clean}---\n"),
        format!("a: 0\n{clean}"),
        format!("```yaml\n{clean}```\n"),
        clean.replace(' ', "\u{a0}"),
        " a: é\n list: [\n1\n]".to_owned(),
    ];
    let latin_comment = [b"# caf\xe9\n", clean.as_bytes()].concat();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, latin_comment]) {
        assert_eq!(parse(&bytes), Ok(json!({"a": "é", "list": [1]})), "{bytes:?}");
    }
    for empty in ["", "# nothing yet\n", "---\n"] {
        assert_eq!(parse(empty.as_bytes()), Ok(Value::Null));
    }
}

#[test]
fn only_plain_scalars_are_typed() {
    let read = parse("on: [yes, Off, 'yes', \"no\", !!str on, 1_000, '1_000', '“a”', say “a”]".as_bytes());
    assert_eq!(read, Ok(json!({"on": [true, false, "yes", "no", "on", 1000, "1_000", "“a”", "say “a”"]})));
}

#[test]
fn a_maps_own_keys_beat_merged_ones() {
    let read = parse(b"a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  x: 3\n  <<: [*a, *b]\n").unwrap();
    assert_eq!(read["c"], json!({"x": 3, "y": 1, "z": 2}));
}

#[test]
fn outermost_keys_have_their_lines() {
    let keys = document("# c\na:\n  b: 1\n\"a\": 2").unwrap().keys;
    assert_eq!(keys, [("a".to_owned(), 2), ("a".to_owned(), 4)]);
}

#[test]
fn a_slip_gets_its_line_and_cause() {
    let cases: [(&[u8], _, _); 13] = [
        (b"a: 1\nb 2\n\nc: 3\n", 2, "space after the colon"),
        (b"a: 1\nb: [1\nc: 2\n", 2, "bracket"),
        (b"a: 1\nb: \"x\nc: 2\n", 2, "quote is not closed"),
        (b"a:\n\t- 1\n", 2, "tabs"),
        (b" a: 1\nb: 2\n", 2, "indent"),
        (b"a: 1\nb: \"C:\\storm\"\n", 2, "backslash"),
        (b"a: 1\nb: caf\xe9\n", 2, "UTF-8"),
        (b"a: 1\nb: \0\n", 2, "control character"),
        (b"a: 1\n---\nb: 2\n", 3, "second document"),
        ("a: 1\nb:\n  - “x”\n".as_bytes(), 3, "curly quotes around the value of b"),
        ("a: \"x”\nb: 1\nc: \"y\"\n".as_bytes(), 1, "curly"),
        ("a: 1\nb: [1,\u{a0}2]\n".as_bytes(), 2, "no-break"),
        ("a: 1\nb： 2\nc: 3\n".as_bytes(), 2, "full-width"),
    ];
    for (bytes, line, cause) in cases {
        let error = parse(bytes).unwrap_err();
        assert!(error.line == Some(line) && error.cause.contains(cause), "{cause}: {error}");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let many_aliases = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(200));
    let cases =
        [("#".repeat(MAX_BYTES + 1), "larger"), ("[".repeat(1 << 20), "brackets"), (many_aliases, "expands")];
    for (text, cause) in cases {
        assert!(parse(text.as_bytes()).unwrap_err().cause.contains(cause), "{cause}");
    }
    assert!(parse(b"a: &a [*a]").is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(5), ..Default::default() })]

    #[test]
    fn any_text_is_read_or_refused_with_a_cause(text in "[-a1:,'\"“”\\[\\]{}&*!|<#\\\\ \t\n\u{a0}]{0,40}") {
        if let Err(error) = document(&text) {
            prop_assert!(!error.cause.is_empty());
        }
    }

    #[test]
    fn json_reads_as_itself(words in prop::collection::vec("yes|1_0|[ -~“”]{0,8}", 0..5), number: i64) {
        let value = json!({"words": words, "number": number});
        prop_assert_eq!(parse(value.to_string().as_bytes()), Ok(value));
    }
}
