//! Jobs that end.

use gale_tests::{assert_says, gale_command, sorted, wait_for};
use serde_json::json;

use super::*;

fn folder_with(yaml: &str, input: impl AsRef<[u8]>) -> Cluster {
    let folder = Cluster::plan(0, 0);
    folder.write("job.yaml", yaml);
    folder.write("in", input);
    folder
}

#[test]
fn what_built_ins_refuse_is_kept_with_its_place_and_can_be_fed_in_again() {
    let bad: [&[u8]; 4] = [
        b"{\"shop\": \"north\", \"amo\n",
        b"caf\xe9\n",
        b"{\"shop\": \"north\", \"amount\": \"n/a\", \"time\": 1893456000000}\n",
        b"{\"shop\": \"north\", \"amount\": 1, \"time\": 1893456000}\n",
    ];
    let (mut input, mut offsets) = (Vec::new(), Vec::new());
    for (line, minute) in bad.iter().zip(0..) {
        input.extend(sales(minute * 60..minute * 60 + 3).bytes());
        offsets.push(input.len());
        input.extend(*line);
    }
    let folder = folder_with(&sales_yaml("", "time: time"), input);
    folder.gale(["local", "job.yaml"]).refused("records were set aside (4 refused)");
    assert_eq!(sums(&folder), (0..4).map(|minute| (minute, 0.3)).collect());

    let mut kept = letters(&folder, "sales");
    kept.sort_by_key(|letter| letter["offset"].as_u64());
    let causes = ["cannot parse the JSON", "UTF-8", "is not a number", "set `unit: seconds`"];
    assert_eq!(kept.len(), causes.len());
    for ((letter, offset), cause) in kept.iter().zip(offsets).zip(causes) {
        assert_eq!((&letter["source"], &letter["offset"]), (&json!(folder.path("in")), &json!(offset)));
        assert_says(letter["error"].as_str().unwrap(), &[cause]);
    }
    let elsewhere = folder.gale(["dead-letters", "count", "sales", "-c", "gale.state.store=shared"]);
    assert_says(elsewhere.stderr, &["For those of its local run"]);
    folder.gale(["dead-letters", "clear", "sales"]).refused("nothing was changed");
    let print = format!(
        "{} --config storm.yaml dead-letters print sales --records --clear",
        gale_command().display()
    );
    folder.shell(&format!("{print} | grep -a n/a | sed s,n/a,2.5, > in; rm -r out"));
    folder.gale(["local", "job.yaml"]).ok();
    assert_eq!((sums(&folder), letters(&folder, "sales")), ([(0, 2.5)].into(), Vec::new()));
}

#[test]
fn outlying_times_and_slight_disorder_make_nothing_late() {
    let swapped = (0..60_000).map(|second| second ^ 3);
    let outliers = [0, 7000, 30_000].map(|at| (at, sales([YEAR / 1000])));
    let mut lines = Vec::from_iter(swapped.map(|second| sales([second])));
    outliers.into_iter().for_each(|(at, line)| lines.insert(at, line));
    let folder = folder_with(&sales_yaml("", "time: time"), lines.concat());
    folder.gale(["local", "job.yaml"]).ok();
    assert_eq!(sums(&folder), (0..1000).map(|minute| (minute, 6.0)).chain([(YEAR / 60_000, 0.3)]).collect());
}

#[test]
fn times_are_read_by_unit_format_and_zone_and_keys_in_any_case() {
    for (options, time) in [
        ("unit: seconds", "1893456061.5"),
        ("unit: nanoseconds", "1893456061000000000"),
        ("zone: Europe/Oslo", "\"2030-01-01 01:01:01\""),
        ("format: '%d/%b/%Y:%H:%M:%S %z'", "\"31/Dec/2029:19:01:01 -0500\""),
    ] {
        let line = format!("{{\"Shop\": \"north\", \"AMOUNT\": 7, \"time\": {time}}}\n");
        let folder = folder_with(&sales_yaml("", &format!("time: time, {options}")), line);
        folder.gale(["local", "job.yaml"]).ok();
        assert_eq!(sums(&folder), [(1, 7.0)].into(), "{options}");
    }
}

#[test]
fn amounts_are_read_as_people_write_them_and_infinity_is_none() {
    let line = |amount| format!("{{\"shop\": \"north\", \"amount\": \"{amount}\", \"time\": {START}}}\n");
    let input = [".1", ".2", "Infinity", "-1e999"].map(line).concat();
    let folder = folder_with(&sales_yaml("", "time: time"), input);
    folder.gale(["local", "job.yaml"]).refused("(2 refused)");
    assert_eq!(sums(&folder), [(0, 0.3)].into());
}

#[test]
fn a_window_that_would_be_quietly_wrong_is_refused() {
    let shuffled = sales_yaml("", "time: time").replace("FIELDS, args: [shop]", "SHUFFLE");
    for (yaml, cause) in [(sales_yaml("", ""), "say which time it goes by"), (shuffled, "a partial result")] {
        folder_with(&yaml, "").gale(["local", "job.yaml"]).refused(cause);
    }
}

/// Sends the numbers below 2000 through a child, with a word for every 400th.
fn through_child(class: &str, topology: &str, spout: &str, bolt: &str) -> Cluster {
    let yaml = format!(
        "name: child
config: {{{topology}}}
spouts: [{{id: lines, className: file-spout, options: {{paths: [in], {spout}}}}}]
bolts: [{}, {{id: out, className: file-bolt, options: {{path: out}}}}]
streams: [{{from: lines, to: child, grouping: {{type: SHUFFLE}}}}, {{from: child, to: out, grouping: {{type: SHUFFLE}}}}]",
        python_bolt("child", class, "n", bolt)
    );
    let line = |n| if n % 400 == 7 { format!("bad{n}\n") } else { format!("{n}\n") };
    folder_with(&yaml, String::from_iter((0..2000).map(line)))
}

fn assert_only_bad_lines_are_set_aside(class: &str) {
    let ticks = "topology.tick.tuple.freq.secs: 0.05";
    for (topology, spout, has_dead_letters) in
        [("", "max_retries: 1", false), ("", "", true), ("gale.checkpoints: true", "", true)]
    {
        let folder =
            through_child(class, topology, spout, &format!("{ticks}, gale.dead.letters: {has_dead_letters}"));
        folder.gale(["local", "job.yaml"]).refused("records were set aside (5 refused)");
        let kept = folder.gale(["dead-letters", "print", "child", "--records"]).ok();
        let case = format!("{topology} {spout} {has_dead_letters}");
        assert_eq!(sorted(kept.lines()), ["bad1207", "bad1607", "bad407", "bad7", "bad807"], "{case}");
        let mut passed = sorted(lines_in(folder.path("out")).iter().map(|n| n.parse::<i64>().unwrap()));
        if topology.is_empty() {
            passed.dedup();
        }
        assert_eq!(passed, Vec::from_iter((0..2000).filter(|n| n % 400 != 7)), "{case}");
    }
}

#[test]
fn only_the_line_at_which_a_child_dies_is_set_aside() {
    ["Number", "NumberOrExit"].into_iter().for_each(assert_only_bad_lines_are_set_aside);
}

#[test]
fn only_the_line_that_spoils_a_childs_batch_is_set_aside() {
    ["NumbersInBatches", "NumbersInBatchesOrExit"].into_iter().for_each(assert_only_bad_lines_are_set_aside);
}

#[test]
fn a_line_that_hangs_a_child_for_longer_than_the_message_timeout_is_kept_once() {
    let timeouts = "topology.message.timeout.secs: 3, topology.subprocess.timeout.secs: 5";
    let folder = through_child("NumberOrHang", timeouts, "", "gale.dead.letters: true");
    folder.write("in", "1\nbad7\n");
    folder.gale(["local", "job.yaml"]).refused("records were set aside (1 refused)");
}

#[test]
fn an_error_of_the_users_own_holds_the_job_names_its_record_and_can_be_skipped() {
    let folder = through_child("Number", "gale.checkpoints: true", "", "");
    folder.write("in", "1\nbad\n3\n");
    let place = format!("offset 2 in {}", folder.path("in").display());
    let outcome = folder.gale(["local", "job.yaml"]);
    outcome.refused("rolled back 8 times");
    assert_says(outcome.stderr, &["\"bad\"", &place]);
    let skip = format!("gale.skipped.records={}", json!([place]));
    folder.gale(["local", "job.yaml", "-c", &skip]).refused("records were set aside (1 refused)");
    assert_eq!(sorted(lines_in(folder.path("out"))), ["1", "3"]);
}

#[test]
fn a_job_that_its_time_limit_cuts_short_has_failed() {
    for spout in ["", "follow: true"] {
        let folder = through_child("Number", "", spout, "");
        // On a loaded machine the time can be up before the first line.
        let outcome = wait_for("a run that reads the line", || {
            let outcome = folder.gale([
                "local",
                "job.yaml",
                "--local-ttl",
                "2",
                "-c",
                "topology.message.timeout.secs=1",
            ]);
            Some(outcome).filter(|it| it.stderr.contains("bad7"))
        });
        outcome.refused("the time was up before the input had ended");
    }
}

#[test]
fn the_default_time_limit_does_not_apply_to_input_that_ends() {
    let folder = through_child("SlowNumber", "topology.message.timeout.secs: 600", "", "");
    folder.write("in", "1\n2\n3\n");
    assert!(!folder.gale(["local", "job.yaml"]).stderr.contains("the time is up"));
    assert_eq!(sorted(lines_in(folder.path("out"))), ["1", "2", "3"]);
}
