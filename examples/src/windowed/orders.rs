//! Orders joined to their payments.

use std::time::Duration;

use gale::connectors::files::FileSource;
use gale::connectors::json::JsonParse;
use gale::prelude::*;
use gale::state::EventTime;
use gale::windows::{Join, LATE_STREAM};

use super::write_json;

/// How long an order waits for its payments.
const TERM: Duration = Duration::from_secs(30 * 60);
/// How far out of order a file's lines may be.
const LAG: Duration = Duration::from_secs(60);

/// Sorts joined tuples into streams, by which side they lack.
struct Sort;

impl Bolt for Sort {
    fn declare(&self, streams: &mut Streams) {
        streams.declare_stream("paid", ["order", "customer", "amount"]);
        streams.declare_stream("unpaid", ["order", "customer"]).declare_stream("stray", ["order", "amount"]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        let (order, customer, amount) =
            (input.value("order")?, input.value("customer")?, input.value("amount")?);
        match (customer, amount) {
            (gale::Value::Null, _) => out.stream("stray").emit((order, amount)),
            (_, gale::Value::Null) => out.stream("unpaid").emit((order, customer)),
            _ => out.stream("paid").emit((order, customer, amount)),
        };
        Ok(())
    }
}

/// Reads two files of JSON lines, and writes the folders `paid`, `unpaid`, `stray` and `late` in `out`.
pub fn orders_payments(orders: &str, payments: &str, out: &str) -> TopologyBuilder {
    let mut topology = TopologyBuilder::new("orders-payments");
    for (id, path, detail) in [("orders", orders, "customer"), ("payments", payments, "amount")] {
        let (lines, source) = (format!("{id}-file"), FileSource::new([path]));
        let mut parse = JsonParse::new(["order", detail, "time"]);
        parse.required.clone_from(&parse.fields);
        topology.spout(&lines, move || source.spout());
        topology.bolt(id, move || parse.bolt()).shuffle_grouping(&lines);
    }

    let join = || {
        Join::new("orders", ["order"])
            .outer_join("payments", ["order"])
            .interval(Duration::ZERO, TERM)
            .event_time(EventTime::field("time").lag(LAG))
            .select("order, customer, amount")
    };
    topology
        .bolt("join", join)
        .parallelism(2)
        .fields_grouping("orders", ["order"])
        .fields_grouping("payments", ["order"]);
    topology.bolt("sort", || Sort).shuffle_grouping("join");

    for (from, stream) in [("sort", "paid"), ("sort", "unpaid"), ("sort", "stray"), ("join", LATE_STREAM)] {
        write_json(&mut topology, out, stream, (from, stream));
    }
    topology
}
