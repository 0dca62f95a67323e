//! The ids by which Kafka tells a topic from an earlier one of its name. rdkafka has no safe call for them.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::ptr::{self, NonNull};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use rdkafka::bindings as c;
use rdkafka::client::NativeClient;

use super::{Event, succeeded, text};

/// By name. Brokers before Kafka 2.8 have none.
pub fn topic_ids<'a>(
    client: &NativeClient,
    names: impl Iterator<Item = &'a str>,
    timeout: Duration,
) -> Result<BTreeMap<String, String>> {
    let names = names.map(CString::new).collect::<Result<Vec<_>, _>>()?;
    let (mut pointers, mut ids) = (Vec::from_iter(names.iter().map(|name| name.as_ptr())), BTreeMap::new());
    if names.is_empty() {
        return Ok(ids);
    }
    // SAFETY: the client is live, and the calls copy the names. The request holds the queue for as long as it needs it.
    let event = unsafe {
        let topics = c::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
        let queue = c::rd_kafka_queue_new(client.ptr());
        c::rd_kafka_DescribeTopics(client.ptr(), topics, ptr::null(), queue);
        let event = c::rd_kafka_queue_poll(queue, timeout.as_millis() as i32);
        c::rd_kafka_TopicCollection_destroy(topics);
        c::rd_kafka_queue_destroy(queue);
        Event(NonNull::new(event).context("no answer came")?)
    };
    // SAFETY: the event is the answer to that request, and owns all that is read from it.
    unsafe {
        let event = event.0.as_ptr();
        ensure!(succeeded(c::rd_kafka_event_error(event)), "{}", text(c::rd_kafka_event_error_string(event)));
        let mut count = 0;
        let topics = c::rd_kafka_DescribeTopics_result_topics(
            c::rd_kafka_event_DescribeTopics_result(event),
            &mut count,
        );
        for topic in (0..count).map(|index| *topics.add(index)) {
            let id = c::rd_kafka_TopicDescription_topic_id(topic);
            let halves =
                [c::rd_kafka_Uuid_most_significant_bits(id), c::rd_kafka_Uuid_least_significant_bits(id)];
            if c::rd_kafka_TopicDescription_error(topic).is_null() && halves != [0, 0] {
                let name = text(c::rd_kafka_TopicDescription_name(topic)).into_owned();
                ids.insert(name, format!("{:016x}{:016x}", halves[0], halves[1]));
            }
        }
    }
    Ok(ids)
}
