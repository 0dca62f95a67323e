//! Checkpoints and watermarks in the REST API and `gale top`.

use gale::state::Clock;
use gale_tests::events::DISORDER_MS;
use gale_tests::web::Web;
use gale_tests::{Cluster, assert_says};
use serde_json::{Value, json};

use super::http::{Client, pick};
use crate::state::job::{Job, NAME};

#[test]
fn the_rest_api_and_top_show_checkpoints_rollbacks_state_and_watermarks() {
    let cluster = Cluster::start(&[2]);
    let (started, job, ui) = (Clock::now(), Job::start(&cluster, 2, &[]), Web::ui(&cluster, &[]));
    let api = Client::at(&format!("{}/api/v1/topology/{NAME}", ui.url));
    job.roll_back("no luck");
    let state = api.wait_for("/state", |state| {
        let keys = |id: &str| state["components"][id]["stateKeys"].as_u64();
        state["checkpoints"]["lastRollbackCause"].to_string().contains("no luck")
            && (keys("results"), &state["components"]["windows"]["eventTime"]) == (Some(1), &json!("running"))
            && keys("visits") > Some(100)
    });
    assert_eq!(pick(&state, "checkpointed components/visits/eventTime"), json!([true, null]));
    let number = |path| pick(&state, path)[0].as_i64().unwrap();
    let watermark = number("components/windows/watermarkMs");
    assert!((started - 2 * DISORDER_MS as i64..Clock::now()).contains(&watermark), "{state}");
    assert!(number("components/windows/watermarkLagMs") >= DISORDER_MS as i64, "{state}");
    for path in [
        "checkpoints/latest",
        "checkpoints/storedBytes",
        "checkpoints/rollbacks",
        "components/visits/stateBytes",
    ] {
        assert!(number(path) > 0, "{path} in {state}");
    }
    assert_eq!(api.json("")["checkpointed"], true);

    let top: Value = serde_json::from_str(&cluster.gale(["top", "--json"]).ok()).unwrap();
    assert_eq!(
        pick(&top, "0/checkpointed 0/components/results/state/keys 0/components/events/state"),
        json!([true, 1, null])
    );
    job.hanging(|| {
        let shows_it = |text: &String| text.contains("The next has been under way for");
        let text =
            gale_tests::wait_for("a slow checkpoint", || Some(cluster.gale(["top"]).ok()).filter(shows_it));
        println!("{text}");
        assert_says(&text, &["Checkpoint ", "Rollbacks: ", "no luck", "Watermark"]);
        let spout = text.lines().find(|line| line.starts_with("events ")).unwrap();
        assert_eq!(spout.split_whitespace().filter(|&cell| cell == "-").count(), 3, "{text}");
    });
}
