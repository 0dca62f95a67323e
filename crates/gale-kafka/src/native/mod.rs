//! The parts of librdkafka that carry records, called directly.
//!
//! For each record, rdkafka's safe consumer allocates and reads the clock, and its producer allocates and
//! looks the topic up under a lock. librdkafka's batch calls and topic handles need none of that.
#![allow(unsafe_code, reason = "this module is the crate's only contact with C")]

mod fetcher;
mod producer;
mod topic_ids;

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{self, NonNull};
use std::rc::Rc;
use std::task::Waker;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};
use rdkafka::ClientConfig;
use rdkafka::bindings as c;
use rdkafka::client::DefaultClientContext;
use rdkafka::types::{RDKafkaErrorCode as Code, RDKafkaRespErr, RDKafkaType};

pub use self::fetcher::{Fetched, Fetcher};
pub use self::producer::{Outgoing, Producer, Report, java_partition};
pub use self::topic_ids::topic_ids;
use crate::client_error::ClientError;
use crate::record::{Content, HeaderBuffer};

type Client = Rc<rdkafka::client::Client>;

/// How long a task that starts waits to learn whether its set-up is right.
const PROBE_TIME: Duration = Duration::from_secs(10);

fn connect(config: &ClientConfig, kind: RDKafkaType) -> Result<Client> {
    let native = config.create_native_config()?;
    // SAFETY: `native` is a live configuration that no client has taken yet.
    unsafe { c::rd_kafka_conf_set_events(native.ptr(), c::RD_KAFKA_EVENT_DR | c::RD_KAFKA_EVENT_ERROR) };
    Ok(Rc::new(rdkafka::client::Client::new(config, native, kind, DefaultClientContext)?))
}

/// One of a client's queues. It wakes a task whenever it stops being empty.
struct Queue {
    native: *mut c::rd_kafka_queue_t,
    _waker: Rc<Waker>,
    client: Client,
}

impl Queue {
    /// `get` is the call that makes the queue, or a new reference to it.
    fn new(
        client: &Client,
        get: unsafe extern "C" fn(*mut c::rd_kafka_t) -> *mut c::rd_kafka_queue_t,
        waker: Waker,
    ) -> Self {
        unsafe extern "C" fn wake(_: *mut c::rd_kafka_t, waker: *mut c_void) {
            // SAFETY: the queue keeps its waker until it has removed this callback, which it does under the
            // lock that is held during this call. Any thread may use a waker.
            unsafe { &*waker.cast::<Waker>() }.wake_by_ref();
        }
        let waker = Rc::new(waker);
        // SAFETY: the client and the waker live as long as the queue.
        let native = unsafe {
            let native = get(client.native_ptr());
            c::rd_kafka_queue_cb_event_enable(native, Some(wake), Rc::as_ptr(&waker).cast_mut().cast());
            native
        };
        // Something may have come before the callback was set.
        waker.wake_by_ref();
        Self { native, _waker: waker, client: Rc::clone(client) }
    }

    fn next_client_error(&self) -> Option<ClientError> {
        std::iter::from_fn(|| self.next_event(Duration::ZERO)).find_map(|event| event.client_error())
    }

    /// Fails if the brokers refuse the client, or lack a topic that it needs. Their absence is no error.
    /// This must be the main queue, with no records under way.
    fn probe(&self, topic: Option<&str>, needs_topic: bool) -> Result<Option<ClientError>> {
        let (started, mut patience) = (Instant::now(), Duration::from_millis(100));
        let mut refusal = None;
        while started.elapsed() + patience < PROBE_TIME {
            let answer = self.client.fetch_metadata(topic, patience);
            if let Ok(metadata) = &answer {
                refusal = metadata.topics().first().and_then(|topic| topic.error()).filter(|_| needs_topic);
                if refusal.is_none() {
                    break;
                }
                // The request may have triggered the topic's creation, so wait and ask again.
                std::thread::sleep(patience);
            } else if let Some(client_error) = self.next_client_error() {
                ensure!(!client_error.is_setup(), "{}", client_error.reason);
                return Ok(Some(client_error));
            }
            patience = (patience * 2).min(Duration::from_secs(2));
        }
        match refusal.map(Code::from) {
            Some(code) => bail!("cannot write to the topic `{}`: {code}", topic.unwrap_or_default()),
            None => Ok(None),
        }
    }

    /// The next event that is no log line. It must be dropped before the queue.
    fn next_event(&self, mut patience: Duration) -> Option<Event> {
        loop {
            // SAFETY: the queue is live.
            let native =
                unsafe { c::rd_kafka_queue_poll(self.native, patience.as_micros().div_ceil(1000) as i32) };
            let event = Event(NonNull::new(native)?);
            if !event.log() {
                return Some(event);
            }
            patience = Duration::ZERO;
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: this is our reference to the queue, and its client is still live.
        unsafe {
            c::rd_kafka_queue_cb_event_enable(self.native, None, ptr::null_mut());
            c::rd_kafka_queue_destroy(self.native);
        }
    }
}

struct Event(NonNull<c::rd_kafka_event_t>);

impl Event {
    /// Passes a log line on, and says whether this was one.
    fn log(&self) -> bool {
        let (mut facility, mut line, mut level) = (ptr::null(), ptr::null(), 0);
        // SAFETY: the event is live, and owns the strings that a successful call points to.
        unsafe {
            let is_log = c::rd_kafka_event_log(self.0.as_ptr(), &mut facility, &mut line, &mut level) == 0;
            if is_log {
                tracing::info!(target: "librdkafka", "{} {}", text(facility), text(line));
            }
            is_log
        }
    }

    fn client_error(&self) -> Option<ClientError> {
        let event = self.0.as_ptr();
        // SAFETY: the event is live, and an error event has a string.
        unsafe {
            if c::rd_kafka_event_type(event) != c::RD_KAFKA_EVENT_ERROR {
                return None;
            }
            let is_fatal = c::rd_kafka_event_error_is_fatal(event) != 0;
            let code = if is_fatal { Code::Fatal } else { c::rd_kafka_event_error(event).into() };
            ClientError::new(code, &text(c::rd_kafka_event_error_string(event)))
        }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        unsafe { c::rd_kafka_event_destroy(self.0.as_ptr()) }
    }
}

/// A client's handle of a topic. Two for the same name have the same address.
struct Topic {
    native: NonNull<c::rd_kafka_topic_t>,
    _client: Client,
}

impl Topic {
    fn new(client: &Client, name: &str) -> Result<Self> {
        let c_name = CString::new(name)?;
        // SAFETY: the client is live, and the call copies the name.
        let native = unsafe { c::rd_kafka_topic_new(client.native_ptr(), c_name.as_ptr(), ptr::null_mut()) };
        let native = NonNull::new(native)
            .with_context(|| format!("the client properties do not allow the topic `{name}` to be opened"))?;
        Ok(Self { native, _client: Rc::clone(client) })
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        // SAFETY: this is our reference to the topic, and its client is still live.
        unsafe { c::rd_kafka_topic_destroy(self.native.as_ptr()) }
    }
}

/// Reads a message, and its headers if there is a buffer for them.
///
/// # Safety
/// librdkafka must have made the message, and no other thread may be using it.
#[inline]
unsafe fn content<'a>(
    message: &'a c::rd_kafka_message_t,
    buffer: Option<&'a mut HeaderBuffer>,
) -> Content<'a> {
    // SAFETY: the message owns all that these calls point to.
    unsafe {
        let headers = buffer.map(|buffer| {
            buffer.clear();
            let mut headers = ptr::null_mut();
            if succeeded(c::rd_kafka_message_headers(message, &mut headers)) {
                let (mut index, mut name, mut value, mut size) = (0, ptr::null(), ptr::null(), 0);
                while succeeded(c::rd_kafka_header_get_all(headers, index, &mut name, &mut value, &mut size))
                {
                    buffer.push(&text(name), bytes(value, size));
                    index += 1;
                }
            }
            HeaderBuffer::headers(buffer)
        });
        Content {
            timestamp: Some(c::rd_kafka_message_timestamp(message, ptr::null_mut()))
                .filter(|&time| time != -1),
            key: bytes(message.key, message.key_len),
            value: bytes(message.payload, message.len),
            headers: headers.unwrap_or_default(),
        }
    }
}

#[inline]
fn succeeded(result: RDKafkaRespErr) -> bool {
    result == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR
}

/// # Safety
/// `start` must be null, or point to `size` bytes that last for `'a`.
#[inline]
unsafe fn bytes<'a>(start: *const c_void, size: usize) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), size) })
}

/// # Safety
/// `start` must point to a C string that lasts for `'a`.
unsafe fn text<'a>(start: *const c_char) -> Cow<'a, str> {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(start) }.to_string_lossy()
}
