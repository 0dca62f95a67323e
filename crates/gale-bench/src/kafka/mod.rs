//! Writes a topic, reads one, and copies one to another.

mod clients;

use anyhow::{Result, bail, ensure};
use gale::kafka::{Format, KafkaBolt, KafkaBoltOptions, KafkaSpout, KafkaSpoutOptions, RecordField};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::types::RDKafkaErrorCode::TopicAlreadyExists;

use self::clients::{PARTITIONS, Reader, Writer, config};
use crate::events::{Checklist, Events};
use crate::pass::{Pass, Stopwatch};
use crate::{Case, runtime, topology};

pub struct Topic {
    brokers: String,
    name: String,
}

impl Topic {
    /// Also says whether it is new.
    pub fn create(brokers: &str, name: &str) -> Result<(Self, bool)> {
        let topic = Self { brokers: brokers.to_owned(), name: name.to_owned() };
        let (admin, new) = (topic.admin()?, NewTopic::new(name, PARTITIONS, TopicReplication::Fixed(1)));
        match runtime()?.block_on(admin.create_topics([&new], &AdminOptions::new()))?.remove(0) {
            Ok(_) => Ok((topic, true)),
            Err((_, TopicAlreadyExists)) => Ok((topic, false)),
            Err((_, code)) => bail!("cannot create {name}: {code}"),
        }
    }

    fn admin(&self) -> Result<AdminClient<DefaultClientContext>> {
        Ok(config(&self.brokers, &[]).create()?)
    }

    /// Reads and checks every event, and times that from the first to the last.
    fn check(&self, events: &Events) -> Result<Pass> {
        let (reader, mut list) = (Reader::new(self, "check")?, Checklist::new(events));
        let mut tick =
            |key: &[u8], value: &[u8]| list.tick_pair(str::from_utf8(key)?, str::from_utf8(value)?);
        reader.next(&mut tick)?;
        let watch = Stopwatch::start()?;
        (1..events.len()).try_for_each(|_| reader.next(&mut tick))?;
        let pass = watch.stop(events.len())?;
        ensure!(reader.topic_len(&self.name)? == events.len(), "{} has further records", self.name);
        list.finish().map(|()| pass)
    }
}

impl Case for Topic {
    fn by_gale(&self, events: &'static Events) -> Result<Pass> {
        let options = KafkaBoltOptions {
            key_field: Some("name".into()),
            value_field: Some("text".into()),
            ..KafkaBoltOptions::new(&self.brokers, &self.name)
        };
        topology::write(events, move || KafkaBolt::new(options.clone()))
    }

    fn by_hand(&self, events: &Events) -> Result<Pass> {
        let mut writer = Writer::new(self)?;
        let watch = Stopwatch::start()?;
        for event in events.range(0..events.len()) {
            writer.send(event.name.as_bytes(), event.text.as_bytes())?;
        }
        writer.finish()?;
        watch.stop(events.len())
    }

    fn verify(&self, events: &Events) -> Result<()> {
        self.check(events)?;
        runtime()?.block_on(self.admin()?.delete_topics(&[&self.name], &AdminOptions::new()))?;
        Ok(())
    }
}

/// A topic that holds the events, which all runs share, and a new group to read it.
pub struct Read {
    topic: Topic,
    group: String,
}

impl Read {
    pub fn open(brokers: &str, group: &str, events: &Events) -> Result<Self> {
        let (topic, is_new) = Topic::create(brokers, &format!("input_{}", events.len()))?;
        if is_new {
            topic.by_hand(events)?;
        }
        Ok(Self { topic, group: group.to_owned() })
    }

    fn options(&self) -> KafkaSpoutOptions {
        let Topic { brokers, name } = &self.topic;
        KafkaSpoutOptions { stop_at_end: true, ..KafkaSpoutOptions::new(brokers, &self.group, [name]) }
    }
}

impl Case for Read {
    fn by_gale(&self, events: &'static Events) -> Result<Pass> {
        let options = self.options();
        topology::read(events, move || KafkaSpout::new(options.clone()))
    }

    fn by_hand(&self, events: &Events) -> Result<Pass> {
        self.topic.check(events)
    }

    /// Both ways check each record as they read it.
    fn verify(&self, _: &Events) -> Result<()> {
        Ok(())
    }
}

/// Passes on each key and value as bytes. The time includes connecting and the last commit.
pub struct Copy {
    from: Read,
    to: Topic,
}

impl Copy {
    pub fn open(brokers: &str, name: &str, events: &Events) -> Result<Self> {
        Ok(Self { from: Read::open(brokers, name, events)?, to: Topic::create(brokers, name)?.0 })
    }
}

impl Case for Copy {
    fn by_gale(&self, events: &'static Events) -> Result<Pass> {
        let from = KafkaSpoutOptions {
            fields: vec![RecordField::Key, RecordField::Value],
            key_format: Some(Format::Bytes),
            value_format: Some(Format::Bytes),
            ..self.from.options()
        };
        let to = KafkaBoltOptions::new(&self.to.brokers, &self.to.name);
        let watch = Stopwatch::start()?;
        topology::run(
            events.len(),
            move || KafkaSpout::new(from.clone()),
            move || KafkaBolt::new(to.clone()),
        )?;
        watch.stop(events.len())
    }

    /// It commits nothing, so it is a floor and no peer.
    fn by_hand(&self, events: &Events) -> Result<Pass> {
        let watch = Stopwatch::start()?;
        let (reader, mut writer) = (Reader::new(&self.from.topic, &self.from.group)?, Writer::new(&self.to)?);
        (0..events.len()).try_for_each(|_| reader.next(|key, value| writer.send(key, value)))?;
        writer.finish()?;
        watch.stop(events.len())
    }

    fn verify(&self, events: &Events) -> Result<()> {
        self.to.verify(events)
    }
}
