//! Two pystorm components of `resources/components.py` as a topology: `shell-topology [KEY=VALUE...]`.

use gale::multilang::Shell;
use gale::prelude::*;

pub fn main() -> Result<()> {
    let mut topology = TopologyBuilder::new("shells");
    let mut settings = gale::Config::new();
    for argument in std::env::args().skip(1) {
        settings.set_from_argument(&argument)?;
    }
    for (key, value) in settings.iter() {
        topology.config(key, value.clone());
    }
    if let Some(flavour) = std::env::var_os("FLAVOUR") {
        println!("the program has the flavour {}", flavour.display());
    }
    let component = |class| Shell::new(["python", "components.py", class]).fields(["n"]);
    topology.spout("count", move || component("Count").spout());
    topology.bolt("record", move || component("Record").bolt()).parallelism(2).shuffle_grouping("count");
    gale::run(topology)
}
