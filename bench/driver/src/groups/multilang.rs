//! One pystorm bolt under Gale, under Storm, and fed from a file.

use crate::inputs::Input;
use crate::measure::Metric::Throughput;
use crate::row::Row;
use crate::trial::{Engine, Trial};

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for (width, id, children) in [(2, "multilang", "two children"), (1, "multilang/one", "one child")] {
        let gale = Trial { width, in_python: true, ..Trial::gale(Input::Dictionary) };
        let race = |peer_id, peer| {
            Row::new(format!("{id}/{peer_id}"), format!("pystorm, {children}: {peer}"), Throughput, gale)
                .against(gale.on(peer))
        };
        let storm = || race("storm", Engine::Storm).at_least(2.0);
        let file = || race("file", Engine::File).at_least(0.9);
        rows.extend([storm().or(file()), file().or(storm())]);
    }
    rows
}
