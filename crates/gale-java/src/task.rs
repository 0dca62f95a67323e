//! Calls one `gale.storm.Task`.
#![allow(unsafe_code, reason = "the calls for tuples skip the lookup of their methods, and share a buffer")]

use std::time::{Duration, Instant};

use anyhow::Result;
use gale_engine::Context;
use jni::ids::JMethodID;
use jni::objects::JObject;
use jni::refs::Global;
use jni::signature::{Primitive, ReturnType};
use jni::{Env, JValue, jni_sig, jni_str};

use crate::jvm::with_env;
use crate::natives;
use crate::requests::Port;
use crate::worker::JavaWorker;

/// How often an idle task is woken to publish its metrics.
const METRICS_INTERVAL: Duration = Duration::from_secs(1);

/// In the order of `Task.Call`.
#[derive(Clone, Copy)]
pub enum Call {
    Open,
    Activate,
    Deactivate,
    NextTuple,
    Wake,
    Tick,
    Close,
}

pub struct JavaTask {
    object: Global<JObject<'static>>,
    call: JMethodID,
    /// A spout has none.
    execute_run: Option<JMethodID>,
    /// Java reads this in place, and only during a call.
    pub inbox: Vec<u8>,
    /// The address and capacity at which Java knows the inbox.
    shared: (usize, usize),
    next_metrics: Instant,
}

impl JavaTask {
    pub fn open(worker: &JavaWorker, context: &Context, port: Port) -> Result<Self> {
        let (worker, config) = (worker.object(context)?, serde_json::to_vec(context.config())?);
        let is_bolt = port.spout_waker.is_none();
        let mut task = with_env(|env| {
            let config = env.byte_array_from_slice(&config)?;
            let arguments =
                [(context.task_id() as i32).into(), natives::into_address(port).into(), (&config).into()];
            let made = env.call_method(
                &**worker,
                jni_str!("task"),
                jni_sig!("(IJ[B)Lgale/storm/Task;"),
                &arguments,
            )?;
            let object = made.l()?;
            let class = env.get_object_class(&object)?;
            let call = env.get_method_id(&class, jni_str!("call"), jni_sig!("(II)V"))?;
            let execute_run =
                is_bolt.then(|| env.get_method_id(&class, jni_str!("executeRun"), jni_sig!("(IIII)I")));
            let (execute_run, object) = (execute_run.transpose()?, env.new_global_ref(&object)?);
            Ok(Self {
                object,
                call,
                execute_run,
                inbox: Vec::new(),
                shared: (0, 0),
                next_metrics: Instant::now(),
            })
        })?;
        task.call(Call::Open, 0)?;
        Ok(task)
    }

    /// Makes a call. For a spout, the inbox holds this many outcomes.
    pub fn call(&mut self, call: Call, outcomes: usize) -> Result<()> {
        let arguments = [call as i32, outcomes as i32].map(|number| JValue::Int(number).as_jni());
        with_env(|env| {
            self.share_inbox(env)?;
            // SAFETY: the method was looked up in this object's class, with this signature.
            unsafe {
                env.call_method_unchecked(
                    &self.object,
                    self.call,
                    ReturnType::Primitive(Primitive::Void),
                    &arguments,
                )
            }
            .map(drop)
        })
    }

    /// Calls `BoltTask.executeRun`.
    pub fn execute_run(&mut self, arguments: [usize; 4]) -> Result<usize> {
        let method = self.execute_run.expect("only a bolt gets tuples");
        let arguments = arguments.map(|number| JValue::Int(number as i32).as_jni());
        with_env(|env| {
            self.share_inbox(env)?;
            // SAFETY: as above.
            let executed = unsafe {
                env.call_method_unchecked(
                    &self.object,
                    method,
                    ReturnType::Primitive(Primitive::Int),
                    &arguments,
                )
            };
            Ok(executed?.i()? as usize)
        })
    }

    /// Calls `BoltTask.hasWorkElsewhere`.
    pub fn has_work_elsewhere(&self) -> Result<bool> {
        with_env(|env| env.call_method(&self.object, jni_str!("hasWorkElsewhere"), jni_sig!("()Z"), &[])?.z())
    }

    fn share_inbox(&mut self, env: &mut Env) -> jni::errors::Result<()> {
        let place = (self.inbox.as_ptr() as usize, self.inbox.capacity());
        if place != self.shared && !self.inbox.is_empty() {
            // SAFETY: Java reads only the filled part, during calls that come after this check.
            let buffer = unsafe { env.new_direct_byte_buffer(self.inbox.as_mut_ptr(), place.1) }?;
            env.call_method(
                &self.object,
                jni_str!("setInbox"),
                jni_sig!("(Ljava/nio/ByteBuffer;)V"),
                &[(&buffer).into()],
            )?;
            self.shared = place;
        }
        Ok(())
    }

    /// When the task should next be woken.
    pub fn next_wake(&mut self) -> Instant {
        if let now = Instant::now()
            && now >= self.next_metrics
        {
            self.next_metrics = now + METRICS_INTERVAL;
        }
        self.next_metrics
    }
}
