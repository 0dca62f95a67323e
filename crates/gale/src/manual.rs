//! Makes doc tests of the manual's Rust examples.

macro_rules! pages {
    ($($(#[$condition:meta])? $name:ident $path:literal)*) => {$(
        $(#[$condition])?
        #[doc = include_str!(concat!("../../../", $path))]
        struct $name;
    )*};
}

pages! {
    AsyncBolts "docs/async-bolts.md"
    BadRecords "docs/bad-records.md"
    #[cfg(feature = "sql")]
    Connectors "docs/connectors.md"
    Drpc "docs/drpc.md"
    #[cfg(all(feature = "kafka", feature = "sql"))]
    ExactlyOnce "docs/exactly-once.md"
    Flux "docs/flux.md"
    FromStorm "docs/from-storm.md"
    Joins "docs/joins.md"
    #[cfg(feature = "kafka")]
    Kafka "docs/connectors/kafka.md"
    Monitoring "docs/monitoring.md"
    Multilang "docs/multilang.md"
    Readme "README.md"
    Sources "docs/sources.md"
    State "docs/state-and-windows.md"
    Topologies "docs/topologies.md"
    Tutorial "docs/tutorial.md"
    Windows "docs/windows.md"
}
