//! The stock aggregates, and input at the edges.

use std::time::Duration;

use gale::windows::{Count, Extent, Max, Mean, Min, Sum, Window};
use gale_engine::Clock;
use gale_engine::testkit::BoltKit;
use gale_model::value::Value::{self, BigInteger, Float, Integer, Null, Text};

use super::{FIELDS, kit, ms, shown, timed};
use crate::support::assert_fails;

/// The count, sum, least, greatest and mean of some values.
fn summary(values: &[Value]) -> String {
    let all = (Count, Sum::of("n"), Min::of("n"), Max::of("n"), Mean::of("n"));
    let make = || timed(Window::tumbling(ms(10))).aggregate(all.clone());
    let mut kit = kit(make());
    for value in values {
        kit.execute(("k", 1, value)).unwrap();
        kit.restart(make()).unwrap();
    }
    kit.watermark(10).unwrap();
    shown(kit.emitted()).concat().replace(", 0, 10, 9]", "]")
}

#[test]
fn numbers_of_every_kind_are_summed_up_rightly() {
    let (most, least) = (Integer(i64::MAX), Integer(i64::MIN));
    for (values, expected) in [
        (&[Integer(3), Null, Float(f64::NAN), Text(" "), Integer(-1)][..], "[5, 2, -1, 3, 1.0]"),
        (&[Null], "[1, 0, null, null, null]"),
        (&[Text("10"), Text(" 2.5 ")], "[2, 12.5, 2.5, 10, 6.25]"),
        (&[Float(1.0), Integer(1), Float(1.0)], "[3, 3.0, 1, 1, 1.0]"),
        (&[Float(0.1); 10], "[10, 1.0, 0.1, 0.1, 0.1]"),
        (&[Float(1e100), Float(3.0), Float(-1e100)], "[3, 3.0, -1e100, 1e100, 1.0]"),
        (&[most, most, least, least], "[4, -2, -9223372036854775808, 9223372036854775807, -0.5]"),
        (&[most, Integer(1)], "[2, 9223372036854775808, 1, 9223372036854775807, 4.611686018427388e18]"),
        (
            &[BigInteger(u64::MAX), Integer(1)],
            "[2, 1.8446744073709552e19, 1, 18446744073709551615, 9.223372036854776e18]",
        ),
    ] {
        assert_eq!(summary(values), expected);
    }
    let close = summary(&[Float(9007199254740992.0), Integer(9007199254740993)]);
    assert!(close.contains(", 9007199254740992.0, 9007199254740993, "), "{close}");
}

#[test]
fn a_bad_tuple_is_set_aside_and_leaves_the_windows_as_they_were() {
    let mut kit = kit(timed(Window::tumbling(ms(10))).per_key(["key"]).aggregate((Count, Sum::of("n"))));
    kit.execute(("a", "1969-12-31T23:59:59.999Z", 5)).unwrap();
    let mut refuses = |values: (&str, Value, Value), cause| {
        kit.execute(values).unwrap();
        let letters = kit.dead_letters();
        assert!(matches!(&letters[..], [it] if it.error.contains(cause)), "{letters:?}");
    };
    refuses(("a", Integer(-1), Text("five")), "field `n` of `source` is not a number: \"five\"");
    refuses(("b", Integer(-1), Value::Bool(true)), "is not a number");
    refuses(("b", Integer(-1), Float(f64::INFINITY)), "cannot be added up");
    for time in [Null, Text("noon"), Float(f64::NAN), Integer(i64::MAX), Integer(i64::MIN)] {
        refuses(("a", time, Integer(1)), "field `time` of `source` is not a time");
    }
    kit.end_input().unwrap();
    assert_eq!(shown(kit.emitted()), [r#"["a", 1, 5, -10, 0, -1]"#]);
}

#[test]
fn the_furthest_times_fit_the_longest_windows() {
    let century = Duration::from_secs(36_500 * 86_400);
    for window in [Window::tumbling(century), Window::session(century), Window::sliding(century, 1)] {
        let mut kit = kit(timed(window).aggregate(Count));
        [-(1i64 << 62), 1 << 62].into_iter().for_each(|time| _ = kit.execute(("a", time, 1)).unwrap());
        kit.end_input().unwrap();
        let counts = Vec::from_iter(kit.emitted().iter().map(|emit| emit.get::<u64>("count").unwrap()));
        assert_eq!(counts, [1, 1]);
    }
}

#[test]
fn absurd_windows_are_refused() {
    for (window, cause) in [
        (Window::tumbling(0), "length must be from 1 to"),
        (Window::sliding(5, u64::MAX), "slide must be from 1 to"),
        (Window::tumbling(Duration::MAX), "from 1 ms to 36500 days"),
        (Window::tumbling(Duration::from_micros(1500)), "whole milliseconds"),
        (Window::session(Duration::ZERO), "gap must be"),
        (Window::sliding(ms(86_400_000), ms(1)), "each tuple in 86400000 windows"),
    ] {
        assert_fails(BoltKit::new(window.aggregate(Count), FIELDS), cause);
    }
}

#[test]
fn extents_are_read_as_people_write_them() {
    for (text, millis) in
        [("250ms", 250), (" 10 S", 10_000), ("1.5h", 5_400_000), ("1m 30s", 90_000), ("2 days", 172_800_000)]
    {
        assert_eq!(text.parse::<Extent>().unwrap(), Extent::Time(ms(millis)));
    }
    assert_eq!("1 Tuple".parse::<Extent>().unwrap(), Extent::Tuples(1));
    assert_fails("-1 tuples".parse::<Extent>(), "is not a number of tuples");
}

#[test]
fn late_tuples_are_reported() {
    let mut kit = kit(timed(Window::tumbling(ms(10))).late_stream("old").aggregate(Count));
    kit.watermark(25).unwrap();
    [19, 20].into_iter().for_each(|time| _ = kit.execute(("a", time, 7)).unwrap());
    let late = kit.emitted();
    assert_eq!(late[0].tuple().source_stream(), "old");
    assert_eq!(shown(late), [r#"[{"key": "a", "time": 19, "n": 7}]"#]);
    assert!(kit.errors()[0].message.contains("came 6 ms behind the watermark"));
}

#[test]
fn the_wall_clock_closes_windows_in_processing_time_and_a_checkpoint_does_not() {
    let (day, century) = (ms(86_400_000), ms(36_500 * 86_400_000));
    for (window, wait) in [
        (Window::tumbling(century), century),
        (Window::session(day), 2 * day),
        (Window::sliding(2, century), century),
    ] {
        let make = || window.clone().per_key(["key"]).aggregate(Sum::of("n"));
        let mut kit = kit(make());
        [3, 4].into_iter().for_each(|n| _ = kit.execute(("a", (), n)).unwrap());
        kit.restart(make()).unwrap();
        assert!(kit.emitted().is_empty());
        kit.advance_clock(Clock::now() + wait.as_millis() as i64).unwrap();
        assert_eq!(Vec::from_iter(kit.emitted().iter().map(|emit| emit.get::<u64>("sum").unwrap())), [7]);
    }
}

#[test]
fn decimals_add_up_exactly_as_text_or_floats() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let cents = Vec::from_iter((0..20).map(|_| random.i64(-1_000_000..1_000_000)));
        let text = |cents: i64| {
            format!("{}{}.{:02}", if cents < 0 { "-" } else { "" }, cents.abs() / 100, cents.abs() % 100)
        };
        let mut kit = BoltKit::new(Window::tumbling(20).aggregate(Sum::of("n")), ["n"]).unwrap();
        for text in cents.iter().map(|&cents| text(cents)) {
            if random.bool() { kit.execute((text,)) } else { kit.execute((text.parse::<f64>().unwrap(),)) }
                .unwrap();
        }
        assert_eq!(
            kit.emitted()[0].get::<f64>("sum").unwrap(),
            text(cents.iter().sum()).parse::<f64>().unwrap()
        );
    }
}
