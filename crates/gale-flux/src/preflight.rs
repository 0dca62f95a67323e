//! Finds, before anything is made, every class that cannot run and every fault in the file's outline.

use std::collections::{HashMap, HashSet};

use gale_model::validate::listed;

use crate::definition::Object;
use crate::refusal::{UnknownClass, advice};
use crate::{Definition, Refusal, Registry};

/// Refuses a definition for all that is wrong with it, and for `problems` that are known already.
pub fn check(definition: &Definition, registry: &Registry, mut problems: Vec<String>) -> Result<(), Refusal> {
    let Definition { components, spouts, bolts, streams, worker_hooks, topology_source, .. } = definition;
    // What an include failed to bring would only show up again as further faults.
    if problems.is_empty() {
        problems = outline_problems(definition);
    }
    let listed =
        [("component", components), ("spout", spouts), ("bolt", bolts), ("worker hook", worker_hooks)];
    let listed =
        listed.into_iter().flat_map(|(role, list)| list.iter().map(move |object| (role, &object.id, object)));
    let groupings = (streams.iter())
        .filter_map(|stream| Some(("grouping", &stream.to, stream.grouping.custom_class.as_ref()?)));
    let source = topology_source.iter().map(|object| ("topology source", &object.id, object));

    let (mut classes, mut places) = (Vec::<UnknownClass>::new(), HashMap::new());
    for (role, id, Object { class_name, .. }) in listed.chain(groupings).chain(source) {
        let user = match role {
            "grouping" => format!("a grouping of `{id}`"),
            _ if id.is_empty() => format!("a {role}"),
            _ => format!("{role} `{id}`"),
        };
        match registry.class(class_name).map(|class| class.maker.role()) {
            Some(actual) if actual == role => {}
            Some(actual) => problems.push(format!("{user} is given the class of a {actual}, {class_name}")),
            None if class_name.is_empty() => problems.push(format!("{user} has no `className`")),
            None => {
                let place = *places.entry(class_name).or_insert_with(|| {
                    let advice = advice(class_name, role, registry);
                    classes.push(UnknownClass { name: class_name.clone(), users: Vec::new(), advice });
                    classes.len() - 1
                });
                classes[place].users.push(user);
            }
        }
    }
    Refusal { classes, problems }.into_result()
}

fn outline_problems(definition: &Definition) -> Vec<String> {
    let Definition { name, components, spouts, bolts, streams, topology_source, .. } = definition;
    if spouts.is_empty() && topology_source.is_none() {
        return vec!["it has no `spouts`, so it is not a Flux topology".to_owned()];
    }
    let mut problems = Vec::from_iter(name.is_none().then(|| "the topology has no `name`".to_owned()));
    for (key, objects) in [("components", components), ("spouts", spouts), ("bolts", bolts)] {
        let mut seen = HashSet::new();
        for (index, Object { id, .. }) in objects.iter().enumerate() {
            if id.is_empty() {
                problems.push(format!("`{key}[{index}]` has no `id`"));
            } else if !seen.insert(id) {
                problems.push(format!("two `{key}` have the id `{id}`"));
            }
        }
    }
    let bolt_ids: HashSet<_> = bolts.iter().map(|bolt| &bolt.id).collect();
    if let Some(to) = streams.iter().map(|stream| &stream.to).find(|to| !bolt_ids.contains(to)) {
        problems.push(format!("a stream goes to `{to}`, which is no bolt (bolts: {})", listed(bolt_ids)));
    }
    let fed: HashSet<_> = streams.iter().map(|stream| &stream.to).collect();
    for Object { id, .. } in bolts.iter().filter(|bolt| !bolt.id.is_empty() && !fed.contains(&bolt.id)) {
        problems.push(format!("no stream feeds bolt `{id}`; add one with `to: {id}`, or remove the bolt"));
    }
    problems
}
