//! Windowed aggregates and rankings, users' own windowed bolts, and Storm's way to set their windows.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use gale_model::time::TimeUnit;
use gale_windows::{
    Aggregate, Bounds, Count, Extent, Max, Mean, Min, Sum, TopN, Window, WindowedBolt, parse_duration,
};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::time::{TimeOptions, require_kind_of_time};
use crate::calls::Calls;
use crate::definition::{GroupingKind, Stream};
use crate::reader::{field_names, folded, read};
use crate::registry::Maker;
use crate::{Options, Registration, Registry};

/// The options of [`Windows`] that a user's bolt has beside its own.
const WINDOW_OPTIONS: [&str; 11] = [
    "length",
    "slide",
    "gap",
    "key",
    "time",
    "lag",
    "unit",
    "format",
    "zone",
    "processing_time",
    "late_stream",
];

#[derive(Clone, Deserialize)]
struct Windows {
    length: Option<String>,
    slide: Option<String>,
    gap: Option<String>,
    #[serde(default)]
    key: Vec<String>,
    time: Option<String>,
    lag: Option<String>,
    unit: Option<TimeUnit>,
    format: Option<String>,
    zone: Option<String>,
    #[serde(default)]
    processing_time: bool,
    #[serde(default)]
    per_task: bool,
    late_stream: Option<String>,
    field: Option<String>,
    #[serde(rename = "as")]
    result: Option<String>,
}

#[derive(Clone, Deserialize)]
struct Top {
    n: usize,
    item: Vec<String>,
    by: Option<String>,
    #[serde(default)]
    key: Vec<String>,
}

pub fn register(registry: &mut Registry) {
    aggregate(registry, "window-count", |field| {
        ensure!(
            field.is_none(),
            "it counts tuples, so it takes no `field`; group its input to count by a key"
        );
        Ok(Count)
    });
    aggregate(registry, "window-sum", |field| number(field).map(Sum::of));
    aggregate(registry, "window-min", |field| number(field).map(Min::of));
    aggregate(registry, "window-max", |field| number(field).map(Max::of));
    aggregate(registry, "window-mean", |field| number(field).map(Mean::of));
    registry.bolt("window-top", Top::bolt).check(|top| top.clone().bolt().check()).adapt(|calls, inputs| {
        let is_whole =
            |input: &&Stream| matches!(input.grouping.kind, GroupingKind::Global | GroupingKind::Fields);
        ensure!(
            inputs.iter().all(is_whole),
            "it ranks whole windows, so its input needs a GLOBAL or FIELDS grouping"
        );
        if inputs.iter().any(|input| input.grouping.args != [Bounds::FIELDS[1]]) {
            key_by_grouping(calls, inputs);
        }
        Ok(())
    });
    let storm = "org.apache.storm.topology.base.BaseWindowedBolt";
    registry.add::<()>(&format!("{storm}$Count"), Maker::Helper(storm_count));
    registry.add::<()>(&format!("{storm}$Duration"), Maker::Helper(storm_duration));
}

fn number(field: Option<&str>) -> Result<&str> {
    field.context("`field` is missing, which names the number")
}

fn aggregate<A: Aggregate>(registry: &mut Registry, name: &str, make: fn(Option<&str>) -> Result<A>) {
    let bolt = move |options: &Windows| -> Result<_> {
        let aggregate = make(options.field.as_deref())?;
        let result = options.result.clone().unwrap_or_else(|| aggregate.fields().concat());
        Ok(options.window()?.aggregate(aggregate.named(result)))
    };
    let make = move |options| bolt(&options).expect("its options were checked");
    registry.bolt(name, make).check(bolt).adapt(|calls, inputs| {
        key_by_grouping(calls, inputs);
        storm_methods(calls)
    });
}

impl Registry {
    /// Registers a bolt that sees windows of tuples. Besides its own options it takes those of a window, from
    /// `length` to `late_stream`, and Storm's methods such as `withWindow`.
    pub fn windowed_bolt<O: Options, B: WindowedBolt>(
        &mut self,
        name: &str,
        make: impl Fn(O) -> B + Send + Sync + 'static,
    ) -> Registration<'_, O> {
        let make = Arc::new(make);
        let maker = Maker::Bolt(Box::new(move |topology, id, options| {
            let all = options.as_object().cloned().unwrap_or_default();
            let is_of_window = |name: &str| {
                let is_among = |names: &[&str]| names.iter().any(|known| folded(known) == folded(name));
                is_among(&WINDOW_OPTIONS)
                    && !(is_among(&["unit", "format", "zone"]) && is_among(field_names::<O>()))
            };
            let (windows, own): (Map<_, _>, Map<_, _>) =
                all.into_iter().partition(|(name, _)| is_of_window(name));
            let (window, own, make) =
                (read::<Windows>(&windows.into())?.window()?, read::<O>(&own.into())?, make.clone());
            Ok(topology.bolt(id, move || window.clone().bolt(make(own.clone()))))
        }));
        let mut registration = self.add(name, maker);
        registration.adapt(|calls, _| storm_methods(calls));
        registration
    }
}

impl Windows {
    fn window(&self) -> Result<Window> {
        let extent =
            |name: &'static str, text: &String| text.parse::<Extent>().with_context(|| format!("`{name}`"));
        let mut window = match (&self.length, &self.slide, &self.gap) {
            (Some(length), None, None) => Window::tumbling(extent("length", length)?),
            (Some(length), Some(slide), None) => {
                Window::sliding(extent("length", length)?, extent("slide", slide)?)
            }
            (None, None, Some(gap)) => Window::session(parse_duration(gap).context("`gap`")?),
            (None, _, None) => {
                bail!("it needs a `length`, such as `10s` or `100 tuples`, or a session's `gap`")
            }
            _ => bail!("a session has a `gap`, and no `length` or `slide`"),
        };
        let Self { time, lag, unit, format, zone, processing_time, .. } = self;
        let times = TimeOptions { time, lag, unit: *unit, format, zone, processing_time: *processing_time };
        window = times.event_time()?.into_iter().fold(window, Window::event_time);
        if self.per_task {
            window = window.per_task();
        }
        let window = self.late_stream.iter().fold(window.per_key(&self.key), Window::late_stream);
        window.check().map(|()| window)
    }
}

impl Top {
    fn bolt(self) -> TopN {
        TopN::new(self.n, self.item, self.by.as_deref().unwrap_or("count")).per_key(self.key)
    }
}

/// Makes the fields of a fields grouping the default of `key`.
fn key_by_grouping(calls: &mut Calls, inputs: &[&Stream]) {
    if let Some(input) = inputs.iter().find(|input| input.grouping.kind == GroupingKind::Fields) {
        calls.properties.insert(0, ("key".to_owned(), input.grouping.args.clone().into()));
    }
}

/// Turns the methods of Storm's `BaseWindowedBolt` into options.
fn storm_methods(calls: &mut Calls) -> Result<()> {
    require_kind_of_time(calls);
    for (method, arguments) in std::mem::take(&mut calls.methods) {
        let options = match (method.as_str(), &arguments[..]) {
            ("withWindow", [length]) => vec![("length", length.clone()), ("slide", "1 tuple".into())],
            ("withWindow", [length, slide]) => vec![("length", length.clone()), ("slide", slide.clone())],
            ("withTumblingWindow", [length]) => vec![("length", length.clone()), ("slide", length.clone())],
            ("withTimestampField", [field]) => vec![("time", field.clone())],
            ("withLateTupleStream", [id]) => vec![("late_stream", id.clone())],
            // Gale's watermarks follow the tuples, and need no interval.
            ("withWatermarkInterval", _) => vec![],
            ("withWindow", _) => bail!("`withWindow` takes a length, and perhaps a slide"),
            ("withTumblingWindow" | "withTimestampField" | "withLateTupleStream", _) => {
                bail!("`{method}` takes one argument")
            }
            _ => {
                calls.methods.push((method, arguments));
                continue;
            }
        };
        calls.methods.extend(options.into_iter().map(|(name, value)| (name.to_owned(), vec![value])));
    }
    Ok(())
}

fn storm_count(calls: Calls) -> Result<Value> {
    let (count,): (String,) =
        read(&calls.arguments.into()).context("`constructorArgs` are a number of tuples")?;
    Ok(format!("{count} tuples").into())
}

fn storm_duration(calls: Calls) -> Result<Value> {
    let (amount, unit): (String, String) = read(&calls.arguments.into())
        .context("`constructorArgs` are a number and a unit, such as SECONDS")?;
    Ok(format!("{amount} {unit}").into())
}
