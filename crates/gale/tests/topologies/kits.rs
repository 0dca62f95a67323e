//! The test kit.

use gale::testkit::{BoltKit, Outcome, SpoutKit};

use crate::support::*;

#[test]
fn the_bolt_kit_shows_holds_anchors_and_acks() {
    let mut kit = BoltKit::new(HoldUntilFlush::default(), FIELDS).unwrap();
    let inputs = [1, 2].map(|n| kit.execute((n, 0, "")).unwrap());
    assert_eq!((kit.emitted().len(), kit.outcome(inputs[0])), (0, None));
    kit.flush().unwrap();
    let emitted = kit.emitted();
    assert_eq!((emitted[1].get::<u8>("n").unwrap(), &emitted[1].trees[..]), (2, &inputs[1..]));
    assert_eq!(inputs.map(|input| kit.outcome(input)), [Some(Outcome::Acked); 2]);

    let dropped = kit.execute((3, 0, "")).unwrap();
    kit.bolt = HoldUntilFlush::default();
    assert_eq!(kit.outcome(dropped), Some(Outcome::Failed));
}

#[test]
fn the_bolt_kit_returns_a_wrong_emit_as_an_error() {
    let error = BoltKit::new(relay(), ["only"]).unwrap().execute((1,)).unwrap_err().to_string();
    assert!(error.starts_with("emit of 1 values"), "{error}");
}

#[test]
fn the_spout_kit_acks_fails_and_sees_the_finish() {
    let mut kit = SpoutKit::new(Numbers::up_to(1).replaying()).unwrap();
    let first = kit.next_tuple().unwrap();
    kit.fail(&first[0]).unwrap();
    assert!(kit.ack(&first[0]).is_err() && !kit.is_finished());
    let replay = kit.next_tuple().unwrap();
    kit.ack(&replay[0]).unwrap();
    assert!(kit.is_finished());
    assert_eq!((kit.spout.tally.failed.all(), kit.spout.tally.acked.all()), (vec![0], vec![0]));
}
