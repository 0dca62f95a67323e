//! One worker's share of a Java topology, and the process that runs it on a cluster.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs, thread};

use anyhow::{Context as _, Result, anyhow};
use gale_engine::{Context, TopologyBuilder};
use gale_model::graph::{Component, Stream};
use gale_model::jvm::JvmSettings;
use gale_model::launch::Launch;
use gale_model::manifest::Description;
use jni::objects::JObject;
use jni::refs::Global;
use jni::{jni_sig, jni_str};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::Definition;
use crate::bolt::JavaBolt;
use crate::jvm::{self, with_env};
use crate::spout::JavaSpout;

type Object = Arc<Global<JObject<'static>>>;

pub struct JavaWorker {
    /// Storm's `StormTopology`, which has the serialised components.
    topology: Vec<u8>,
    /// The folder that has `resources/`.
    folder: PathBuf,
    /// A `LocalCluster`'s worker has none.
    port: Option<u16>,
    object: Mutex<Option<Object>>,
}

impl JavaWorker {
    /// The topology whose tasks all run in this worker's JVM.
    pub fn topology(
        description: Description,
        topology: Vec<u8>,
        folder: &Path,
        port: Option<u16>,
    ) -> TopologyBuilder {
        let for_spouts =
            Arc::new(Self { topology, folder: folder.to_owned(), port, object: Mutex::default() });
        let for_bolts = Arc::clone(&for_spouts);
        TopologyBuilder::foreign(
            description,
            move || JavaSpout::new(Arc::clone(&for_spouts)),
            move || JavaBolt::new(Arc::clone(&for_bolts)),
        )
    }

    /// The `gale.storm.Worker`, which the first task to open makes.
    pub fn object(&self, context: &Context) -> Result<Object> {
        let mut object = self.object.lock();
        if let Some(made) = &*object {
            return Ok(Arc::clone(made));
        }
        let description = self.describe(context).to_string();
        let made = with_env(|env| {
            let topology = env.byte_array_from_slice(&self.topology)?;
            let description = env.byte_array_from_slice(description.as_bytes())?;
            let arguments = [(&topology).into(), (&description).into()];
            let worker = env.new_object(jni_str!("gale/storm/Worker"), jni_sig!("([B[B)V"), &arguments)?;
            env.new_global_ref(&worker)
        })?;
        Ok(Arc::clone(object.insert(Arc::new(made))))
    }

    fn describe(&self, context: &Context) -> Value {
        let components = &context.graph().components;
        let describe = |component: &Component| {
            let stream = |stream: &Stream| {
                let reads = |bolt: &&Component| {
                    bolt.inputs
                        .iter()
                        .any(|input| input.component == component.id && input.stream == stream.id)
                };
                json!({"id": stream.id, "readers": Vec::from_iter(components.iter().filter(reads).map(|it| &it.id))})
            };
            let tasks = context.component_tasks(&component.id).unwrap_or_default();
            let streams = Vec::from_iter(component.streams.iter().map(stream));
            json!({"id": component.id, "first": tasks.start, "count": tasks.len(), "streams": streams})
        };
        json!({
            "id": context.topology_id(),
            "port": self.port.unwrap_or_default(),
            "is_local_mode": self.port.is_none(),
            "resources": self.folder.join("resources").to_string_lossy(),
            "pids": self.folder.join("pids").to_string_lossy(),
            "config": context.topology_config(),
            "components": Vec::from_iter(components.iter().map(describe)),
            "local_tasks": context.worker_tasks(),
        })
    }
}

/// Runs the Java topology that is unpacked in the working directory, and ends the process.
pub fn run_worker(definition: Definition, launch: Launch) -> Result<Infallible> {
    gale_worker::start_logging();
    // The JVM cannot guard the stack of a process's first thread.
    let worker = thread::spawn(move || {
        let (folder, settings) = (env::current_dir()?, JvmSettings::read(&launch.topology.config)?);
        let port = launch.assignment.workers.get(launch.worker).context("this worker is not assigned")?.port;
        let mut options = settings.options(&launch.topology_id, port);
        // The worker drains at SIGTERM, so the JVM must leave signals alone.
        options.push("-Xrs".to_owned());
        let entries = definition.jars.into_iter().chain(settings.class_path);
        jvm::start(&Vec::from_iter(entries.map(|entry| folder.join(entry))), &options)?;
        let stored = fs::read(&definition.topology).context("cannot read the package's topology")?;
        let topology = JavaWorker::topology(launch.topology.clone(), stored, &folder, Some(port));
        let result = gale_worker::run_worker(&topology, &launch, gale_stores::open);
        if let Err(error) = &result {
            eprintln!("error: {error:#}");
        }
        exit(result.is_err().into())
    });
    worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Ends the process through the JVM, which runs the user's shutdown hooks.
fn exit(status: i32) -> Result<Infallible> {
    with_env(|env| {
        env.call_static_method(
            jni_str!("java/lang/System"),
            jni_str!("exit"),
            jni_sig!("(I)V"),
            &[status.into()],
        )
        .map(drop)
    })?;
    Err(anyhow!("the JVM did not exit"))
}
