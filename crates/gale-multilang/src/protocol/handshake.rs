//! The first message to a child: its settings, and its place in the topology.

use std::path::Path;

use gale_engine::Context;
use gale_model::config::Config;
use gale_model::graph::{Component, Grouping};
use serde_json::{Map, Value, json};

pub fn handshake(context: &Context, pid_dir: &Path) -> Value {
    let identity = [("topology.name", context.topology_name()), ("storm.id", context.topology_id())];
    json!({
        "conf": Config::from_iter(identity).merged(context.config()),
        "pidDir": pid_dir.to_string_lossy(),
        "context": surroundings(context),
    })
}

fn surroundings(context: &Context) -> Value {
    let (graph, own_id) = (context.graph(), context.component_id());
    let own = graph.component(own_id).expect("a task's component is in its graph");
    let [mut tasks, mut targets, mut sources, mut source_fields] = [(); 4].map(|()| json!({}));
    for component in &graph.components {
        for task in context.component_tasks(&component.id).into_iter().flatten() {
            tasks[task.to_string()] = json!(component.id);
        }
        for input in component.inputs.iter().filter(|input| input.component == own_id) {
            targets[&input.stream][&component.id] = grouping(&input.grouping);
        }
    }
    for input in &own.inputs {
        sources[&input.component][&input.stream] = grouping(&input.grouping);
        source_fields[&input.component] = json!(graph.component(&input.component).map(fields_by_stream));
    }
    json!({
        "taskid": context.task_id(),
        "componentid": own_id,
        "task->component": tasks,
        "streams": Vec::from_iter(own.streams.iter().map(|stream| &stream.id)),
        "stream->outputfields": fields_by_stream(own),
        "stream->target->grouping": targets,
        "source->stream->grouping": sources,
        "source->stream->fields": source_fields,
    })
}

fn fields_by_stream(component: &Component) -> Map<String, Value> {
    component.streams.iter().map(|stream| (stream.id.clone(), json!(stream.fields))).collect()
}

fn grouping(grouping: &Grouping) -> Value {
    match grouping {
        Grouping::Fields(fields) => json!({"type": "FIELDS", "fields": fields}),
        Grouping::Global => json!({"type": "FIELDS", "fields": []}),
        Grouping::Shuffle => json!({"type": "SHUFFLE"}),
        Grouping::LocalOrShuffle => json!({"type": "LOCAL_OR_SHUFFLE"}),
        Grouping::All => json!({"type": "ALL"}),
        Grouping::None => json!({"type": "NONE"}),
        Grouping::Direct => json!({"type": "DIRECT"}),
        Grouping::PartialKey(_) | Grouping::Custom => json!({"type": "CUSTOM_SERIALIZED"}),
    }
}
