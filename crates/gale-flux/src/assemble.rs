//! Makes the topology that a definition describes.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use gale_engine::{BoltDeclarer, StreamId, TopologyBuilder};
use serde::Deserialize;

use crate::calls::Helpers;
use crate::definition::{GroupingKind, Object, Stream};
use crate::reader::read;
use crate::registry::{Class, Maker};
use crate::{Definition, Refusal, Registry, preflight};

impl Registry {
    /// The topology of a definition. Like any other, its wiring and settings are checked when it is run.
    pub fn build(&self, definition: &Definition) -> Result<TopologyBuilder, Refusal> {
        preflight::check(definition, self, Vec::new())?;
        let mut assembler = Assembler { registry: self, definition, helpers: Helpers::default() };
        let mut refusal = Refusal::default();
        let problem = |role: &str, object: &Object, error: anyhow::Error| {
            format!("{role} `{}` ({}): {error:#}", object.id, object.class_name)
        };
        for helper in &definition.components {
            if let Err(error) = assembler.add_helper(helper) {
                return Err(Refusal { problems: vec![problem("component", helper, error)], ..refusal });
            }
        }
        let mut topology = TopologyBuilder::new(definition.name.clone().unwrap_or_default());
        for (key, value) in definition.config.iter() {
            topology.config(key, value.clone());
        }
        let inputs = inputs_by_bolt(&definition.streams);
        for (role, objects) in [("spout", &definition.spouts), ("bolt", &definition.bolts)] {
            for object in objects {
                let inputs = inputs.get(&*object.id).map_or(&[][..], Vec::as_slice);
                let added = assembler.add_vertex(&mut topology, object, inputs);
                refusal.problems.extend(added.err().map(|error| problem(role, object, error)));
            }
        }
        refusal.into_result().map(|()| topology)
    }
}

/// A stream that an include gives once more counts once.
fn inputs_by_bolt(streams: &[Stream]) -> HashMap<&str, Vec<&Stream>> {
    let (mut inputs, mut seen) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
    for stream in streams {
        if seen.insert((&stream.from, stream.id(), &stream.to), &stream.grouping) != Some(&stream.grouping) {
            inputs.entry(&*stream.to).or_default().push(stream);
        }
    }
    inputs
}

struct Assembler<'a> {
    registry: &'a Registry,
    definition: &'a Definition,
    helpers: Helpers,
}

/// The options of Storm's own custom groupings.
#[derive(Deserialize)]
struct Key {
    fields: Option<Vec<String>>,
}

impl<'a> Assembler<'a> {
    fn class(&self, object: &Object) -> &'a Class {
        self.registry.class(&object.class_name).expect("the preflight has found every class")
    }

    fn add_helper(&mut self, object: &Object) -> Result<()> {
        let Maker::Helper(make) = self.class(object).maker else {
            unreachable!("the preflight checks roles")
        };
        let value = make(self.helpers.calls(object)?)?;
        self.helpers.add(&object.id, value)
    }

    fn add_vertex(
        &mut self,
        topology: &mut TopologyBuilder,
        object: &Object,
        inputs: &[&Stream],
    ) -> Result<()> {
        let (class, mut calls) = (self.class(object), self.helpers.calls(object)?);
        let mut config = calls.take_config(object.config.clone())?;
        (class.adapt)(&mut calls, inputs)?;
        calls.refusal_if_new.inspect(|reason| topology.refuse_if_new(&object.id, reason));
        let loads = [
            ("topology.component.resources.onheap.memory.mb", object.on_heap_memory_load),
            ("topology.component.resources.offheap.memory.mb", object.off_heap_memory_load),
            ("topology.component.cpu.pcore.percent", object.cpu_load),
        ];
        // Flux writes "unset" as -1.
        for (key, load) in loads.into_iter().filter(|(_, load)| load.is_some_and(|load| load != -1.0)) {
            config.set(key, load);
        }
        if let Some(tasks) = object.num_tasks {
            config.set("topology.tasks", tasks);
        }
        let (options, parallelism) = (calls.into_options(class)?, object.parallelism.unwrap_or(1));
        match &class.maker {
            Maker::Spout(add) => {
                let mut spout = add(topology, &object.id, &options)?;
                spout.parallelism(parallelism);
                config.iter().for_each(|(key, value)| _ = spout.config(key, value.clone()));
            }
            Maker::Bolt(add) => {
                let mut bolt = add(topology, &object.id, &options)?;
                bolt.parallelism(parallelism);
                config.iter().for_each(|(key, value)| _ = bolt.config(key, value.clone()));
                if config.flag(gale_model::settings::DEAD_LETTERS)? == Some(true) {
                    bolt.dead_letters();
                }
                for input in inputs {
                    self.subscribe(&mut bolt, input)
                        .with_context(|| format!("the stream from `{}`", input.from))?;
                }
            }
            _ => unreachable!("the preflight checks roles"),
        }
        Ok(())
    }

    fn subscribe(&mut self, bolt: &mut BoltDeclarer, stream: &Stream) -> Result<()> {
        let source = StreamId::from((&stream.from, stream.id()));
        let (mut kind, mut fields) = (stream.grouping.kind, stream.grouping.args.clone());
        if let Some(custom) = &stream.grouping.custom_class {
            ensure!(kind == GroupingKind::Custom, "a `customClass` needs `type: CUSTOM`");
            let class = self.class(custom);
            let options = self.helpers.calls(custom)?.into_options(class)?;
            match class.maker {
                Maker::Grouping(ref subscribe) => return subscribe(bolt, source, &options),
                Maker::StandardGrouping(standard) => kind = standard,
                _ => unreachable!("the preflight checks roles"),
            }
            fields =
                read::<Key>(&options)?.fields.unwrap_or_else(|| Vec::from_iter(self.first_field(stream)));
        }
        match kind {
            GroupingKind::Shuffle => bolt.shuffle_grouping(source),
            GroupingKind::LocalOrShuffle => bolt.local_or_shuffle_grouping(source),
            GroupingKind::Fields => bolt.fields_grouping(source, fields),
            GroupingKind::PartialKey => bolt.partial_key_grouping(source, fields),
            GroupingKind::All => bolt.all_grouping(source),
            GroupingKind::Global => bolt.global_grouping(source),
            GroupingKind::None => bolt.none_grouping(source),
            GroupingKind::Direct => bolt.direct_grouping(source),
            GroupingKind::Custom => bail!("`type: CUSTOM` needs a `customClass`"),
        };
        Ok(())
    }

    /// The key of a `PartialKeyGrouping` that names none. The source may come later, so it is made on the side.
    fn first_field(&mut self, stream: &Stream) -> Option<String> {
        let source =
            self.definition.spouts.iter().chain(&self.definition.bolts).find(|it| it.id == stream.from)?;
        let mut side = TopologyBuilder::new("");
        self.add_vertex(&mut side, source, &[]).ok()?;
        side.description().graph.components[0].stream(stream.id())?.1.fields.first().cloned()
    }
}
