//! `main`, `LocalCluster`, and what components see.

use gale_tests::assert_says;

use super::*;

#[test]
fn groupings_task_ids_trees_and_ticks_are_storms() {
    // Task 1 is the acker that Storm would have, and a key `n` hashes to `31 + n`.
    assert_eq!(
        run(&Cluster::plan(0, 0), "local", "Groupings", &[]).ok(),
        "all 2 [0, 1, 2, 3, 4, 5]
all 3 [0, 1, 2, 3, 4, 5]
custom 4 [0, 2, 4]
custom 5 [1, 3, 5]
direct 7 [1, 3, 5]
fields 8 [1, 3, 5]
fields 9 [0, 2, 4]
global 10 [0, 1, 2, 3, 4, 5]
pairs 14 [true 1]
ticks 16 [true [1]]
[0 acked, 1 acked, 2 failed, 3 failed, 4 acked, 5 acked]
"
    );
}

#[test]
fn streams_windows_state_hooks_and_metrics_consumers_work() {
    assert_eq!(
        run(&Cluster::plan(0, 0), "jar", "Libraries", &[]).ok(),
        "[acked, metric source answer 42, shut down, state 21, state 6, window 15, window 6]\n"
    );
}

#[test]
fn a_kill_waits_for_a_last_tick_and_for_open_windows() {
    assert_eq!(run(&Cluster::plan(0, 0), "local", "Drain", &[]).ok(), "[10000, 10000]\n");
}

#[test]
fn main_gets_its_own_flags_and_the_settings_and_a_wrong_topology_is_refused() {
    let here = Cluster::plan(0, 0).with("colour", "red");
    let refused = run(&here, "local", "Trouble", &["miswired", "--wait", "-w", "é ü"]);
    assert_eq!(refused.stdout, "[miswired, --wait, -w, é ü] red\n");
    assert_eq!(refused.status.code(), Some(1));
    assert_says(refused.stderr, &["InvalidTopologyException", "unknown component `absent`"]);
    assert_eq!(
        run(&here, "local", "Trouble", &["-c", "colour=a,b=c", "miswired"]).stdout,
        "[miswired] a,b=c\n"
    );
    run(&here, "jar", "Absent", &[]).refused("the jar has no class acme.Absent");
    run(&here, "jar", "Trouble", &["--artifacts", "g:a:1"]).refused("give the files with --jars");
}

#[test]
fn a_missing_or_old_jvm_or_library_is_named() {
    let here = Cluster::plan(0, 0);
    here.write("old/release", "JAVA_VERSION=\"1.8.0_402\"\n");
    for (variable, value, expected) in [
        ("PATH", "", "a jar needs a JVM, and this host has none; install Java 17"),
        ("JAVA_HOME", "old", "old is Java 8, which is too old"),
        ("JAVA_HOME", "absent", "absent has no lib/server/libjvm.so"),
        ("GALE_JAVA_LIB", "absent", "run: scripts/java-runtime.sh absent"),
    ] {
        let mut command = here.command(["local", TESTS_JAR, "acme.Groupings"]);
        command.env_remove("JAVA_HOME").env(variable, value);
        here.spawn(command).finish().refused(expected);
    }
}

#[test]
fn a_new_project_builds_and_counts() {
    let here = Cluster::plan(0, 0);
    here.gale(["new", "words", "--lang", "java"]).ok();
    here.shell("cd words && mvn --batch-mode --quiet package");
    let program =
        here.spawn(here.command(["local", "words/target/words.jar", "WordCount", "--local-ttl", "0"]));
    let counts = gale_tests::wait_for("every word", || {
        Some(program.stdout()).filter(|it| it.matches('\n').count() == 6)
    });
    assert_eq!(
        gale_tests::sorted(counts.lines()),
        ["fell\t1", "rose\t1", "the\t1", "the\t2", "wind\t1", "wind\t2"]
    );
}
