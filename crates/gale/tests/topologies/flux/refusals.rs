//! Each mistake is named, with its place.

use gale::flux::Refusal;

use super::{FEEDS_B, Project};

#[test]
fn every_unknown_class_is_named_once_with_what_to_do() {
    let file = "
name: t
includes: [{file: absent.yaml}]
components: [{id: c, className: 'org.apache.storm.kafka.spout.KafkaSpoutConfig$Builder'}]
spouts: [{id: s, className: storm.kafka.KafkaSpout}]
bolts: [{id: a, className: com.acme.Own}, {id: b, className: com.acme.Own}, {id: c, className: log-blot}]
streams: [{from: s, to: a, grouping: {type: CUSTOM, customClass: {className: com.acme.Spread}}}]
workerHooks: [{id: h, className: com.acme.Hook}]
topologySource: {className: com.acme.Source, methodName: build}
";
    let project = Project::of(&[("t.yaml", file)]);
    let error = project.load().err().unwrap();
    assert_eq!(
        Vec::from_iter(error.downcast_ref::<Refusal>().unwrap().unknown_classes()),
        [
            "org.apache.storm.kafka.spout.KafkaSpoutConfig$Builder",
            "storm.kafka.KafkaSpout",
            "com.acme.Own",
            "log-blot",
            "com.acme.Hook",
            "com.acme.Spread",
            "com.acme.Source"
        ]
    );
    for expected in [
        "(component `c`): give its settings as `options`",
        "KafkaSpout (spout `s`): use the built-in `kafka-spout`",
        "com.acme.Own (bolt `a`, bolt `b`)\n",
        "did you mean `log-bolt`?",
        "register it under its class name",
        "cannot include absent.yaml",
    ] {
        project.refused(expected);
    }
}

#[test]
fn a_wrong_object_is_refused_by_its_id_and_key() {
    let probe = |keys: &str| Project::with_bolt(&format!("className: probe, {keys}"));
    probe("options: {topc: a}").refused("bolt `b` (probe): unknown key `topc`; did you mean `topic`?");
    probe("options: {max_retries: 300}").refused("`max_retries`: expected a whole number from 0 to 255");
    probe("options: {hosts: [a, 1.10]}").refused("`hosts[1]`: expected text, but YAML reads this as a");
    probe("options: {start: never}").refused("`start`: unknown choice `never` (known: `timestamp`,");
    probe("options: {topic: '-'}").refused("bolt `b` (probe): `topic` is a dash");
    probe("constructorArgs: [a, [], c]").refused("given 3 `constructorArgs`, but takes topic, then hosts");
    probe("constructorArgs: [ref: gone]").refused("`ref: gone` names no earlier entry");
    probe("properties: [{name: topic}]").refused("property `topic` needs either a `value` or a `ref`");
    probe("configMethods: [{name: setTopic, args: [a, b, c]}]").refused("method `setTopic` takes a value");
    probe("factory: of").refused("it has no factory `of`");
    probe("paralelism: 2").refused("`bolts[b]`: unknown key `paralelism`; did you mean `parallelism`?");
    probe("parallelism: -1").refused("`bolts[b].parallelism`: expected a whole number");
    let cases = [
        ("className: log-bolt, options: {level: 1}", "it takes no options, but is given `level`"),
        ("className: shell-bolt", "`command` is missing"),
        ("className: shell-bolt, options: {command: []}", "`command` names no program"),
        ("className: shell-bolt, options: {command: python3 a.py}", "`command`: expected a list"),
        ("className: shell-spout", "bolt `b` is given the class of a spout"),
        ("className: sink", "known bolts: "),
        ("parallelism: 1", "bolt `b` has no `className`"),
    ];
    for (keys, expected) in cases {
        Project::with_bolt(keys).refused(expected);
    }
}

#[test]
fn a_wrong_outline_is_refused() {
    let log = "className: log-bolt";
    let sound = format!("{FEEDS_B}bolts: [{{id: b, {log}}}]");
    let cases = [
        (String::new(), "it has no `spouts`"),
        (format!("{sound}\nconfig: {{topology.workers:2}}"), "a space after the colon of `topology.workers`"),
        ("- a".to_owned(), "expected a map"),
        (format!("{sound}\nbolt: []"), "unknown key `bolt`; did you mean `bolts`?"),
        (sound.replace("name: t", ""), "the topology has no `name`"),
        (sound.replace("SHUFFLE", "SHUFLE"), "`streams[0].grouping.type`: unknown choice `SHUFLE`; did you"),
        (sound.replace("SHUFFLE", "CUSTOM"), "the stream from `s`: `type: CUSTOM` needs a `customClass`"),
        (sound.replace(", grouping: {type: SHUFFLE}", ""), "`streams[0]`: `grouping` is missing"),
        (sound.replace("to: b", "to: s"), "a stream goes to `s`, which is no bolt"),
        (format!("{FEEDS_B}bolts: [{{id: b, {log}}}, {{id: idle, {log}}}]"), "no stream feeds bolt `idle`"),
        (format!("{FEEDS_B}bolts: [{{id: b, {log}}}, {{id: b, {log}}}]"), "two `bolts` have the id `b`"),
        (format!("{FEEDS_B}bolts: [{{id: b, {log}}}, {{{log}}}]"), "`bolts[1]` has no `id`"),
        (format!("{sound}\nconfig: a: b\n"), "t.yaml: line 5"),
    ];
    for (file, expected) in cases {
        Project::of(&[("t.yaml", &file)]).refused(expected);
    }
}

#[test]
fn refs_cannot_grow_without_bound() {
    for (arguments, expected) in
        [("ref: cN, ref: cN", "refs stand for over 16 MiB"), ("ref: cN, x", "nested more")]
    {
        let mut file = format!("{FEEDS_B}bolts: [{{id: b, className: log-bolt}}]\ncomponents:\n");
        file += &format!("- {{id: c0, className: list, constructorArgs: [{}]}}\n", "x".repeat(1000));
        for n in 0..100 {
            let arguments = arguments.replace('N', &n.to_string());
            file += &format!("- {{id: c{}, className: list, constructorArgs: [{arguments}]}}\n", n + 1);
        }
        Project::of(&[("t.yaml", &file)]).refused(expected);
    }
}

#[test]
fn includes_cannot_grow_without_bound() {
    let main = format!("{FEEDS_B}includes: [{}]", "{file: big.yaml}, ".repeat(20));
    let big = format!("config: {{a: &a {}, b: [{}]}}", "x".repeat(10_000), "*a, ".repeat(100));
    Project::of(&[("t.yaml", &main), ("big.yaml", &big)]).refused("expands to more than 16 MiB");
}
