//! The JSON bolts.

use gale::connectors::json::{JsonParse, JsonWrite};
use gale_tests::assert_says;
use gale_tests::stores::Feed;

fn parse(fields: &[(&str, &str)]) -> JsonParse {
    let paths = fields.iter().filter(|(_, path)| !path.is_empty());
    JsonParse {
        paths: paths.map(|&(field, path)| (field.to_owned(), path.to_owned())).collect(),
        ..JsonParse::new(fields.iter().map(|&(field, _)| field))
    }
}

#[test]
fn fields_are_found_by_name_and_by_path() {
    let fields = [("id", ""), ("sku", "$.items[1].sku"), ("odd", "/a.b/c~1d"), ("items", "")];
    let options = JsonParse { keep: vec!["key".into()], ..parse(&fields) };
    let feed = Feed::start(&["key", "value"], move || options.bolt());
    feed.send((1, r#"{"items": [1.5, {"sku": "é\n"}], "i\u0064": 7, "a.b": {"c/d": true}}"#));
    feed.send((2, "\u{FEFF} {\"id\": 123456789012345678901234567890, \"items\": 3}\r\n".as_bytes()));
    feed.send((3, " "));
    feed.send((4, ()));
    let expected = [
        r#"[1, 7, "é\n", true, [1.5, {"sku": "é\n"}]]"#,
        r#"[2, "123456789012345678901234567890", null, null, 3]"#,
    ];
    assert_eq!(feed.acked(), expected);
    feed.finish().unwrap();
}

#[test]
fn a_number_is_a_float_only_if_that_loses_no_digit() {
    let feed = Feed::start(&["line"], || JsonParse::new(["n"]).bolt());
    let is_float = |text: &str| {
        feed.send((format!(r#"{{"n": {text}}}"#),));
        feed.acked() != [format!("[{text:?}]")]
    };
    let long = format!("0.{}", "1".repeat(70_000));
    for text in
        ["12345678901234567.89", "99999999999999.99", "1.000000000000000001", "1e400", "1e-400", &long]
    {
        assert!(!is_float(text), "{text}");
    }
    for text in ["0.0", "-1.50", "1E3", "5e-324", "0.10000000000000001"] {
        assert!(is_float(text), "{text}");
    }
    let mut random = fastrand::Rng::with_seed(1);
    let numbers = (0..1000).map(|_| f64::from_bits(random.u64(..))).filter(|number| number.is_finite());
    feed.send_all(
        numbers.flat_map(|n| [(format!(r#"{{"n": {n:e}}}"#),), (format!(r#"{{"n": {n:.16e}}}"#),)]),
    );
    assert_eq!(feed.acked().iter().find(|row| row.contains('"')), None);
}

#[test]
fn a_bad_record_is_refused_with_its_cause() {
    let deep = format!(r#"{{"id": {}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let cases =
        [("{\"id\": 1", "EOF"), ("{\"id\": 1} x", "trailing"), ("[1]", "not an object"), ("{}", "no `id`")];
    for (record, cause) in cases.into_iter().chain([(&*deep, "deep")]) {
        let options = JsonParse { required: vec!["id".into()], ..JsonParse::new(["id"]) };
        let feed = Feed::start(&["line"], move || options.bolt());
        feed.send_all([(record,), ("{\"id\": 2}",)]);
        assert_eq!((feed.refused_tuples(), feed.take_output()), (vec![0], vec!["[2]".to_owned()]));
        assert_says(&feed.state().refused[&0], &[cause]);
    }
}

#[test]
fn a_key_in_another_case_is_found_unless_it_has_a_rival() {
    let feed = Feed::start(&["line"], || JsonParse::new(["id"]).bolt());
    feed.send_all([r#"{"ID": 1}"#, r#"{"Id": 0, "id": 2}"#, r#"{"Id": 3, "ID": 4}"#].map(|line| (line,)));
    assert_eq!(feed.refused_tuples(), [2]);
    assert_eq!(feed.take_output(), ["[1]", "[2]"]);
}

#[test]
fn wrong_options_are_refused() {
    for (field, path, cause) in
        [("a.b", "", "a key or a path"), ("a", "a[*]", "not a path"), ("a", "a..b", "not a path")]
    {
        assert!(parse(&[(field, path)]).check().unwrap_err().to_string().contains(cause));
    }
    assert!(Feed::start(&["a", "b"], || JsonParse::new(["id"]).bolt()).refusal().contains("`input_field`"));
}

#[test]
fn objects_keep_their_order_and_no_value_is_changed() {
    let feed = Feed::start(&["z", "a"], || JsonWrite::default().bolt());
    feed.send((&b"text"[..], [Some(u64::MAX), None]));
    feed.send((f64::NAN, 1));
    assert_eq!(feed.refused_tuples(), [1]);
    assert_eq!(feed.take_output(), [format!("[{:?}]", r#"{"z":"text","a":[18446744073709551615,null]}"#)]);
    assert_says(&feed.state().refused[&1], &["field `z` as JSON: it has NaN"]);
}
