//! Makes doc tests of the manual's Rust examples.

macro_rules! pages {
    ($($name:ident $path:literal)*) => {$(
        #[doc = include_str!(concat!("../../../", $path))]
        struct $name;
    )*};
}

pages! {
    AsyncBolts "docs/async-bolts.md"
    Connectors "docs/connectors.md"
    Drpc "docs/drpc.md"
    ExactlyOnce "docs/exactly-once.md"
    Flux "docs/flux.md"
    FromStorm "docs/from-storm.md"
    Joins "docs/joins.md"
    Kafka "docs/connectors/kafka.md"
    Monitoring "docs/monitoring.md"
    Multilang "docs/multilang.md"
    State "docs/state-and-windows.md"
    Topologies "docs/topologies.md"
    Tutorial "docs/tutorial.md"
    Windows "docs/windows.md"
}

/// The program that `gale new` writes.
#[doc = concat!("```\n", include_str!("../../gale-cli/templates/rust/src/main.rs"), "```")]
struct Template;
