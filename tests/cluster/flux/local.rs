//! `gale local`.

use std::fs;

use gale_tests::{Signal, binary, processes_in, wait_until};

use super::{NAMES, assert_example_counts, folder, gale};

#[test]
fn an_endless_topology_drains_when_its_time_is_up_or_on_a_signal() {
    let here = folder();
    here.write("names.yaml", NAMES);
    for line in ["local names.yaml --local-ttl 0.3", "submit --local --no-splash --sleep 300 names.yaml"] {
        let outcome = gale(&here, line);
        assert!(outcome.stderr.contains("stopped and drained"), "{outcome:?}");
        outcome.ok();
    }
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let mut run = here.spawn(here.command(["local", "names.yaml", "--local-ttl", "0"]));
        run.wait_for_line("source: words:2, stream: default, id: {}, [");
        assert_eq!(run.stop(signal).status.success(), signal != Signal::KILL);
        run.wait_for_line("interrupted and drained");
        wait_until("the worker to exit", || processes_in(&here.path("")).is_empty());
    }
}

#[test]
fn an_executable_and_its_package_run_with_their_arguments_and_settings() {
    let here = folder();
    here.write("text", "to be or not to be\n");
    fs::copy(binary("word-count"), here.path("word-count")).unwrap();
    gale(&here, "package word-count -- text --out packed").ok();
    gale(&here, "local word-count.gale").ok();
    gale(&here, "local word-count -c topology.max.task.parallelism=1 -- text --out direct").ok();
    for (run, tasks) in [("packed", 2), ("direct", 1)] {
        assert_eq!(here.shell(&format!("sort {run}/*")), "be\t2\nnot\t1\nor\t1\nto\t2\n");
        assert_eq!(fs::read_dir(here.path(run)).unwrap().count(), tasks);
    }
    gale(&here, "local word-count --env-filter").refused("are for YAML files");
    gale(&here, "local /bin/true").refused("never called `gale::run`");
    assert_eq!(gale(&here, "local word-count -- absent --out none").status.code(), Some(1));
}

#[test]
fn scripts_are_found_in_a_package_a_jar_or_a_named_folder() {
    let here = folder();
    gale(&here, "new words --lang python").ok();
    gale(&here, "package words/topology.yaml").ok();
    here.shell(
        "cd words; touch A.class; python3 -m zipfile -c ../w.jar *; mv resources ../scripts; mv *.yaml ..",
    );
    for line in [
        "local words.gale",
        "local w.jar org.apache.storm.flux.Flux --local -R /topology.yaml",
        "local w.jar org.apache.storm.flux.Flux topology.yaml",
        "local topology.yaml --resources scripts",
    ] {
        assert_example_counts(&gale(&here, &format!("{line} --local-ttl 0")).stderr);
    }
    gale(&here, "package w.jar com.acme.Main").refused("run its class with `gale jar`");
    assert!(gale(&here, "jar w.jar org.apache.storm.flux.Flux --foo").stderr.contains("unexpected argument"));
    gale(&here, "jar w.jar org.apache.storm.flux.Flux").refused("exactly one YAML file");
    gale(&here, "jar w.jar org.apache.storm.flux.Flux -R /other.yaml").refused("the jar has no /other.yaml");
    here.shell("head -c 200 w.jar > cut.jar");
    gale(&here, "jar cut.jar org.apache.storm.flux.Flux topology.yaml").refused("cannot read cut.jar");
}

#[test]
fn temporary_files_are_private_and_removed() {
    let here = folder();
    here.write("names.yaml", NAMES);
    fs::create_dir(here.path("tmp")).unwrap();
    let mut command = here.command(["local", "names.yaml", "--local-ttl", "0"]);
    command.env("TMPDIR", here.path("tmp"));
    let mut run = here.spawn(command);
    run.wait_for_line("source: words");
    assert_eq!(here.shell("stat -c %a tmp/.tmp*"), "700\n");
    run.stop(Signal::INT).ok();
    assert_eq!(here.shell("ls -A tmp"), "");
}

#[test]
fn a_local_run_has_the_keys_of_storm_yaml_except_gales_own() {
    let here = folder();
    gale(&here, "new words --lang python").ok();
    here.shell(
        r"sed -i /lines.file/d words/topology.yaml
          sed -i 's/^    with open/    assert not any(key.startswith(\x22gale.\x22) for key in settings)\n&/' words/resources/lines.py",
    );
    here.write("storm.yaml", "lines.file: text.txt\ngale.state.store: /of/the/cluster\n");
    assert_example_counts(&gale(&here, "local words/topology.yaml --local-ttl 0").stderr);
}

#[test]
fn ordinary_mistakes_are_refused_before_anything_runs() {
    let here = folder();
    here.write("names.yaml", NAMES);
    let slow = NAMES.replace("id: log,", "id: log, config: {topology.subprocess.timeout.secs: x},");
    here.write("slow.yaml", &slow);
    here.write("split.py", "import storm\n");
    gale(&here, "submit split.py").refused("split.py is a script; give a YAML topology");
    gale(&here, "submit -d names.yaml -c topology.multilang.serializer=pickle")
        .refused("`json` or `msgpack`");
    gale(&here, "submit -d slow.yaml").refused("component `log`: setting `topology.subprocess.timeout.secs`");
    gale(&here, "jar -d names.yaml --jars a.jar --artifacts g:a:1 --artifactRepositories r").ok();
}
