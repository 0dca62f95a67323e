//! Dead letters in the state store.

use gale_tests::assert_says;

use super::sample::sample_folders;

const YAML: &str = "name: sample
config: {gale.state.store: state}
spouts: [{id: lines, className: file-spout, options: {paths: [in]}}]
bolts: [{id: parse, className: json-parse, options: {fields: [n]}}]
streams: [{from: lines, to: parse, grouping: {type: SHUFFLE}}]";

#[test]
fn dead_letters_are_printed() {
    let write = |folder: &gale_tests::Cluster| {
        // A letter has its file's path, which must not be of this run.
        let input = std::env::temp_dir().join("sample.jsonl");
        folder.write("job.yaml", YAML.replace("[in]", &format!("[{input:?}]")));
        folder.write(input, "{\"n\": 1}\n{\"n\": é\n");
        folder.gale(["local", "job.yaml"]).refused("print sample -c gale.state.store=state");
    };
    for folder in sample_folders("letters", &["state"], write) {
        let printed = folder.gale(["dead-letters", "print", "sample", "-c", "gale.state.store=state"]).ok();
        assert_says(printed, &[r#""component":"parse""#, r#""offset":9,"record":{"line":"{\"n\": é"}}"#]);
    }
}
