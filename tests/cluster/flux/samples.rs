//! Flux files from real projects. They are only checked, never run.

use std::collections::BTreeSet;
use std::fs;

use super::{REPOSITORY, folder};

/// The classes of the samples that Gale has.
const BUILT_IN: [&str; 3] = [
    "org.apache.storm.flux.wrappers.spouts.FluxShellSpout",
    "org.apache.storm.flux.wrappers.bolts.FluxShellBolt",
    "org.apache.storm.flux.wrappers.bolts.LogInfoBolt",
];

#[test]
fn every_sample_passes_a_dry_run_or_names_exactly_its_jvm_classes() {
    let (here, mut passed, mut refused) = (folder(), 0, 0);
    let samples =
        fs::read_dir(format!("{REPOSITORY}/../shared/samples/flux")).expect("the samples are there");
    for path in samples.map(|entry| entry.unwrap().path()).filter(|path| path.extension().unwrap() == "yaml")
    {
        let text = fs::read_to_string(&path).unwrap();
        let values =
            |key| text.lines().filter_map(move |line| line.trim_start_matches([' ', '-']).strip_prefix(key));
        let classes = values("className:").map(|class| class.trim().trim_matches('"'));
        let expected: BTreeSet<_> = classes.filter(|class| !BUILT_IN.contains(class)).collect();

        let outcome = here.gale(["submit".as_ref(), "--dry-run".as_ref(), path.as_os_str()]);
        if expected.is_empty() {
            let outline = outcome.ok();
            assert_eq!(outline.matches("parallelism").count(), values("id:").count(), "{outline}");
            assert_eq!(outline.matches("  reads ").count(), values("from:").count(), "{outline}");
            passed += 1;
        } else {
            outcome.refused("these classes need a jar");
            let listed =
                outcome.stderr.lines().skip(1).map_while(|line| line.strip_prefix("  ")?.split(' ').next());
            assert_eq!(BTreeSet::from_iter(listed), expected, "{}", outcome.stderr);
            refused += 1;
        }
    }
    assert!(passed > 0 && refused > 0);
}
