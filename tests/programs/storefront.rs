//! A topology for the UI to show: orders pass through a bolt, `geocode`, that is slow and now and then fails. It
//! hangs while there is a file called `hang` in the directory in which it was submitted.

use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use gale::prelude::*;
use gale::{Counter, Gauge, Histogram};

const FIELDS: [&str; 3] = ["order", "city", "cents"];
/// The first is a hot key.
const CITIES: [&str; 7] = ["Lisbon", "Lisbon", "Lisbon", "Osaka", "Quito", "Tromsø", "Accra"];

#[derive(Parser)]
struct Arguments {
    /// Add this to the name of every component, stream, field and metric, and to errors, log lines and tuples.
    #[arg(long, default_value = "")]
    suffix: String,
    /// Put this before the names of the added bolts.
    #[arg(long, default_value = "")]
    prefix: String,
    /// Add bolts until there are this many components.
    #[arg(long, default_value_t = 0)]
    components: usize,
    /// Let `archive` sit on some tuples until they time out.
    #[arg(long)]
    forgetful: bool,
}

fn declare_orders(streams: &mut Streams, suffix: &str) {
    streams.declare(FIELDS.map(|field| format!("{field}{suffix}")));
}

fn endless_orders(suffix: String) -> impl Iterator<Item = (u64, String, u64)> {
    (1..).map(move |n| (n, format!("{}{suffix}", CITIES[n as usize % CITIES.len()]), n * 7919 % 20_000))
}

/// Passes on one order in so many.
struct Sample {
    suffix: String,
    one_in: u64,
}

impl Bolt for Sample {
    fn declare(&self, streams: &mut Streams) {
        declare_orders(streams, &self.suffix);
        streams.declare_stream(&format!("unused{}", self.suffix), ["why"]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        if input.get::<u64>(0)?.is_multiple_of(self.one_in) {
            out.emit(input.values());
        }
        Ok(())
    }
}

struct Geocode {
    suffix: String,
    hang: PathBuf,
    calls: u64,
    metrics: Option<(Counter, Gauge, Histogram)>,
}

impl Bolt for Geocode {
    fn declare(&self, streams: &mut Streams) {
        declare_orders(streams, &self.suffix);
    }

    fn prepare(&mut self, context: &Context, _: &mut Collector) -> Result<()> {
        let [lookups, cached, cents] =
            ["lookups", "cached", "cents"].map(|name| format!("{name}{}", self.suffix));
        self.metrics = Some((context.counter(&lookups), context.gauge(&cached), context.histogram(&cents)));
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        self.calls += 1;
        std::thread::sleep(Duration::from_micros(fastrand::u64(6000..14_000)));
        while self.hang.exists() {
            std::thread::sleep(Duration::from_millis(10));
        }
        let (order, city): (u64, &str) = (input.get(0)?, input.get(1)?);
        if let Some((lookups, cached, cents)) = &self.metrics {
            lookups.add(1);
            cached.set(21.0);
            cents.record(input.get::<u64>(2)? as f64);
        }
        if self.calls.is_multiple_of(10) {
            println!("looked up order {order} in {city}");
        }
        anyhow::ensure!(!self.calls.is_multiple_of(50), "the address service answered 503 for {city}");
        out.emit(input.values());
        Ok(())
    }
}

struct Sink {
    forgotten: Option<Vec<Held>>,
    calls: u64,
}

impl Bolt for Sink {
    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        self.calls += 1;
        if let Some(forgotten) = self.forgotten.as_mut().filter(|_| self.calls % 200 == 1) {
            forgotten.push(out.hold(input));
        }
        Ok(())
    }
}

pub fn main() -> Result<()> {
    let Arguments { suffix, prefix, components, forgetful } = Arguments::parse();
    let [orders, parse, geocode, fraud, totals, archive, alerts] =
        ["orders", "parse", "geocode", "fraud-check", "city-totals", "archive", "alerts"]
            .map(|id| format!("{id}{suffix}"));
    let sample = |one_in| {
        let suffix = suffix.clone();
        move || Sample { suffix: suffix.clone(), one_in }
    };
    let sink = |forgets: bool| move || Sink { forgotten: forgets.then(Vec::new), calls: 0 };
    let (hang, [for_spout, for_bolt]) = (gale::submit_dir()?.join("hang"), [suffix.clone(), suffix.clone()]);
    let slow = move || Geocode { suffix: for_bolt.clone(), hang: hang.clone(), calls: 0, metrics: None };

    let mut topology = TopologyBuilder::new("storefront");
    topology.config("topology.message.timeout.secs", if forgetful { 2 } else { 600 });
    let fields = FIELDS.map(|field| format!("{field}{suffix}"));
    let items = move || endless_orders(for_spout.clone());
    topology.spout_from(&orders, fields.each_ref().map(String::as_str), items).max_spout_pending(100);
    topology.bolt(&parse, sample(1)).parallelism(2).shuffle_grouping(&*orders);
    topology.bolt(&geocode, slow).parallelism(2).shuffle_grouping(&*parse);
    topology.bolt(&fraud, sample(20)).shuffle_grouping(&*parse);
    topology.bolt(&totals, sink(false)).parallelism(3).fields_grouping(&*geocode, [format!("city{suffix}")]);
    topology.bolt(&archive, sink(forgetful)).shuffle_grouping(&*geocode).shuffle_grouping(&*parse);
    topology.bolt(&alerts, sink(false)).global_grouping(&*fraud);

    let mut random = fastrand::Rng::with_seed(1);
    let mut sources = vec![fraud];
    for step in 8..=components {
        let id = format!("{prefix}rule-{step}");
        topology.bolt(&id, sample(1)).shuffle_grouping(&*sources[random.usize(..sources.len())]);
        sources.push(id);
    }
    gale::run(topology)
}
