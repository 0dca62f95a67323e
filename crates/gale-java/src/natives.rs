//! The native methods of `gale.storm.Port` and `gale.storm.NimbusCalls`. Those for each tuple take only numbers.
#![allow(unsafe_code, reason = "Java passes the addresses of its buffers, and of the ports that it owns")]

use std::ffi::c_void;
use std::time::Duration;

use anyhow::Result;
use gale_engine::foreign::{ForeignEmit, Sent, Settlement};
use jni::errors::ThrowRuntimeExAndDefault;
use jni::objects::{JByteArray, JByteBuffer, JObject};
use jni::strings::JNIString;
use jni::{Env, EnvUnowned, NativeMethod, jni_str};

use crate::requests::Port;
use crate::{client, spout};

/// The environment and the receiver, which a call with only numbers does not need.
type Unused = *mut c_void;

pub fn register(env: &mut Env) -> jni::errors::Result<()> {
    macro_rules! register {
        ($class:literal: $($name:literal $signature:literal => $function:ident,)+) => {
            // SAFETY: each function has the parameters of the signature beside it.
            unsafe {
                let methods = [$(
                    NativeMethod::from_raw_parts(jni_str!($name), jni_str!($signature), $function as *mut c_void)
                ),+];
                env.register_native_methods(jni_str!($class), &methods)
            }
        };
    }
    register!("gale/storm/Port":
        "addressOf" "(Ljava/nio/ByteBuffer;)J" => address_of,
        "release" "(J)V" => release,
        "emitFromBolt" "(JJIIII)J" => emit_from_bolt,
        "emitFromSpout" "(JJIIII)V" => emit_from_spout,
        "shuffle" "(JII)I" => shuffle,
        "settle" "(JIIJJJ)V" => settle,
        "request" "(J[B)[B" => request,
    )?;
    register!("gale/storm/NimbusCalls":
        "answer" "(Z[B[B)[B" => answer,
        "cleanUp" "()V" => clean_up,
    )
}

/// Gives a port to Java, which releases it when no thread can use it any more.
pub fn into_address(port: Port) -> i64 {
    Box::into_raw(Box::new(port)) as i64
}

extern "system" fn release(_: Unused, _: Unused, port: Box<Port>) {
    drop(port);
}

/// An `EmitBuffer`, which Java leaves alone during the call.
struct Buffer<'a> {
    status: &'a mut u8,
    emit: ForeignEmit<'a>,
    roots: &'a [[u8; 8]],
}

impl Buffer<'_> {
    /// # Safety
    /// The address must be that of an `EmitBuffer` which holds this much.
    unsafe fn at(address: *mut u8, stream: u32, targets: u32, roots: u32, payload_bytes: u32) -> Self {
        let numbers = 1 + targets as usize + roots as usize;
        // SAFETY: the caller promises it.
        let bytes = unsafe { std::slice::from_raw_parts_mut(address, 8 * numbers + payload_bytes as usize) };
        let (status, rest) = bytes.split_at_mut(8);
        let (numbers, payload) = rest.split_at(8 * (numbers - 1));
        let (targets, roots) = numbers.as_chunks().0.split_at(targets as usize);
        Self {
            status: &mut status[0],
            emit: ForeignEmit { stream: stream as usize, targets, payload },
            roots,
        }
    }

    fn answer(self, sent: Sent) {
        *self.status = u8::from(sent.is_tapped) | u8::from(sent.should_pause) << 1;
    }
}

extern "system" fn emit_from_bolt(
    _: Unused,
    _: Unused,
    port: &Port,
    address: *mut u8,
    stream: u32,
    targets: u32,
    roots: u32,
    payload_bytes: u32,
) -> u64 {
    // SAFETY: `BoltTask` passes its buffer with what it has just put there.
    let buffer = unsafe { Buffer::at(address, stream, targets, roots, payload_bytes) };
    let sent = port.task.emit(buffer.emit, buffer.roots).inspect_err(|error| port.task.crash(error));
    let sent = sent.unwrap_or(Sent { edges: 1, ..Sent::default() });
    buffer.answer(sent);
    sent.edges
}

extern "system" fn emit_from_spout(
    _: Unused,
    _: Unused,
    _: &Port,
    address: *mut u8,
    stream: u32,
    targets: u32,
    id: i32,
    payload_bytes: u32,
) {
    // SAFETY: `SpoutTask` passes its buffer with what it has just put there.
    let buffer = unsafe { Buffer::at(address, stream, targets, 0, payload_bytes) };
    let sent = spout::with_collector(|out| out.emit_foreign(buffer.emit, (id >= 0).then_some(id)));
    buffer.answer(sent.unwrap_or_default());
}

extern "system" fn shuffle(_: Unused, _: Unused, port: &Port, stream: u32, reader: u32) -> u32 {
    let (stream, reader) = (stream as usize, reader as usize);
    match port.spout_waker {
        Some(_) => spout::with_collector(|out| out.shuffle_foreign(stream, reader)).unwrap_or_default(),
        None => port.task.shuffle(stream, reader),
    }
}

/// Numbers below zero stand for none.
extern "system" fn settle(
    _: Unused,
    _: Unused,
    port: &Port,
    verdict: u32,
    input: i32,
    root: i64,
    edges: u64,
    nanos: i64,
) {
    let settlement = match verdict {
        0 => Settlement::Ack,
        1 => Settlement::Fail,
        _ => Settlement::ResetTimeout,
    };
    let (tree, took) = (u64::try_from(root).ok().map(|root| (root, edges)), u64::try_from(nanos).ok());
    port.task.settle(settlement, tree, input.try_into().ok(), took.map(Duration::from_nanos));
}

extern "system" fn address_of<'a>(mut env: EnvUnowned<'a>, _: JObject<'a>, buffer: JByteBuffer<'a>) -> i64 {
    let address = env.with_env(|env| env.get_direct_buffer_address(&buffer).map(|address| address as i64));
    address.resolve::<ThrowRuntimeExAndDefault>()
}

extern "system" fn request<'a>(
    mut env: EnvUnowned<'a>,
    _: JObject<'a>,
    port: &Port,
    json: JByteArray<'a>,
) -> JByteArray<'a> {
    let reply = env.with_env(|env| {
        let reply = port.answer(&env.convert_byte_array(&json)?);
        bytes_or_exception(env, reply)
    });
    reply.resolve::<ThrowRuntimeExAndDefault>()
}

extern "system" fn answer<'a>(
    mut env: EnvUnowned<'a>,
    _: JObject<'a>,
    is_local: bool,
    method: JByteArray<'a>,
    arguments: JByteArray<'a>,
) -> JByteArray<'a> {
    let reply = env.with_env(|env| {
        let reply =
            client::answer(is_local, &env.convert_byte_array(&method)?, &env.convert_byte_array(&arguments)?);
        bytes_or_exception(env, reply)
    });
    reply.resolve::<ThrowRuntimeExAndDefault>()
}

extern "system" fn clean_up(_: Unused, _: Unused) {
    client::clean_up();
}

fn bytes_or_exception<'a>(env: &mut Env<'a>, reply: Result<Vec<u8>>) -> jni::errors::Result<JByteArray<'a>> {
    match reply {
        Ok(bytes) => env.byte_array_from_slice(&bytes),
        Err(error) => env
            .throw_new(jni_str!("java/lang/IllegalStateException"), JNIString::new(format!("{error:#}")))
            .map(|()| JByteArray::default()),
    }
}
