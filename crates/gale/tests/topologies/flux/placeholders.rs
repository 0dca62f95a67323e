//! `--filter` and `--env-filter`.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{FEEDS_B, Project};

fn project(value: &str, filter: &str) -> Project {
    let file = format!("{FEEDS_B}bolts: [{{id: b, className: probe}}]\nconfig:\n  key: {value}\n");
    Project::of(&[("t.yaml", &file), ("filter", filter)])
}

fn filled(value: &str, filter: &str) -> Value {
    project(value, filter).topology().description().config.raw("key").unwrap().clone()
}

#[test]
fn a_value_takes_the_type_that_flux_gives_it_but_is_never_cut_short() {
    let cases = [
        ("${a}", "a=4", json!(4)),
        ("'${a}'", "a=4", json!("4")),
        ("${a}", "a=true", json!(true)),
        ("${a}", "a=007", json!("007")),
        ("${a}", "a=Off", json!(false)),
        ("${a}", "a=0.50", json!(0.5)),
        ("${a}", "a=+49", json!("+49")),
        ("${a}", "a=\"quoted\"", json!("quoted")),
        ("${a}", "a=pass #word: {x", json!("pass #word: {x")),
        ("${a}", "a=", json!("")),
        ("${a}", "a=[\"x\", 2]", json!(["x", 2])),
        ("${a}", "a={k: v}", json!({"k": "v"})),
        ("${a[1]}", "a=[\"x\", \"y\"]", json!("y")),
        ("[first, ${a}, '${a}']", "a=x, 2", json!(["first", "x", 2, "x, 2"])),
        ("${ENV-HOST}:${a}/${a}", "a=1", json!("db1:1/1")),
        ("{'${a}': 1}", "a=k", json!({"k": 1})),
        ("${a}", "a=${b}\nb=1", json!("${b}")),
        ("echo $${HOME} $a ${", "", json!("echo ${HOME} $a ${")),
    ];
    for (value, filter, expected) in cases {
        assert_eq!(filled(value, filter), expected, "{value} with {filter}");
    }
}

#[test]
fn properties_are_read_as_java_writes_them() {
    let cases = [
        ("\u{feff}# a=no\r\n! a=no\r\n\r\n  a : x=y  \r\n", "x=y"),
        ("a x", "x"),
        ("a=1\na=last", "last"),
        ("a=one, \\\n    two", "one, two"),
        ("a=C:\\\\logs\\\\\nb=1", "C:\\logs\\"),
        ("a\\:b=no\na=\\u00e9\\ud83d\\ude00\\té\\ ", "é😀\té "),
    ];
    for (filter, expected) in cases {
        assert_eq!(filled("'${a}'", filter), expected, "{filter}");
    }
    project("1", "\n\na=C:\\users").refused("line 3: `\\u` must begin");
}

#[test]
fn every_placeholder_without_a_value_is_named() {
    project("${b} ${ENV-PORT} ${a[2]}", "a=[x]").refused(
        "no value for ${ENV-PORT} (not in the environment), ${a[2]} (not in the filter file), ${b} (not in",
    );
    Project::with_bolt("className: ${a}, parallelism: ${ENV-N}")
        .refused("${ENV-N} (give --env-filter), ${a} (give --filter FILE)");
}

#[test]
fn an_error_does_not_show_the_value() {
    for option in ["max_retries", "hosts", "verbose"] {
        let file = format!("{FEEDS_B}bolts: [{{id: b, className: probe, options: {{{option}: ${{a}}}}}}]");
        let message = Project::of(&[("t.yaml", &file), ("filter", "a=hunter2")]).refused(option);
        assert!(!message.contains("hunter2"), "{message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_text_arrives_whole(text in "[ -~\n\té😀]{0,24}") {
        let escaped = String::from_iter(text.encode_utf16().map(|unit| format!("\\u{unit:04x}")));
        prop_assert_eq!(filled("\"${a}\"", &format!("a={escaped}")), json!(text));
    }

    #[test]
    fn no_text_makes_the_reader_panic(value in "[$a0{}\\[\\]'\", :é]{0,16}", filter in "[a=\\\\u0 \né\\[\\]\",]{0,16}") {
        if let Err(error) = project(&value, &filter).load() {
            let message = format!("{error:#}");
            prop_assert!(!message.contains('\u{fdd0}'), "{}", message);
        }
    }
}
