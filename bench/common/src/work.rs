//! The user code of each workload, free of any engine.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::job::Shape;

/// The one key under which a pass-through sink adds up its payloads.
pub const PAYLOAD_KEY: &str = "payload";

/// Does all of a shape's work on one record, passing on each key and amount that a sink would get.
#[inline]
pub fn apply(shape: Shape, record: &str, mut sink: impl FnMut(&str, u64)) -> Result<()> {
    match shape {
        Shape::Words => words(record).for_each(|word| sink(word, 1)),
        Shape::PassThrough => sink(PAYLOAD_KEY, payload_amount(record)),
        Shape::Ads => viewed_campaign(record)?.into_iter().for_each(|campaign| sink(campaign, 1)),
        Shape::Orders => {
            let order = Order::parse(record)?;
            sink(order.customer, order.amount());
        }
        Shape::Keys => sink(record, 1),
    }
    Ok(())
}

/// Splits at C's `isspace`, which unlike Rust's ASCII whitespace includes the vertical tab.
#[inline]
pub fn words(line: &str) -> impl Iterator<Item = &str> {
    let is_space = |byte| matches!(byte, b' ' | b'\t'..=b'\r');
    let mut rest = line;
    std::iter::from_fn(move || {
        rest = &rest[rest.bytes().position(|byte| !is_space(byte))?..];
        let word;
        (word, rest) = rest.split_at(rest.bytes().position(is_space).unwrap_or(rest.len()));
        Some(word)
    })
}

/// Depends on a payload's size and its far end, at a cost that does not grow with it.
#[inline]
pub fn payload_amount(payload: &str) -> u64 {
    payload.len() as u64 + payload.bytes().next_back().map_or(0, u64::from)
}

/// The campaign of a JSON ad event, if the event is a view.
pub fn viewed_campaign(json: &str) -> Result<Option<&str>> {
    #[derive(Deserialize)]
    struct Event<'a> {
        campaign_id: &'a str,
        event_type: &'a str,
    }
    let event: Event = serde_json::from_str(json)?;
    Ok((event.event_type == "view").then_some(event.campaign_id))
}

/// The nine fields of a wide tuple.
pub struct Order<'a> {
    pub customer: &'a str,
    pub id: i64,
    pub quantity: i64,
    pub price: f64,
    pub express: bool,
    pub product: &'a str,
    pub channel: &'a str,
    pub note: &'a str,
    pub address: Address<'a>,
}

/// The struct that travels as one field of a wide tuple.
#[derive(Serialize, Deserialize)]
pub struct Address<'a> {
    pub street: &'a str,
    pub city: &'a str,
    pub zip: i64,
    pub floor: i64,
}

impl<'a> Order<'a> {
    /// Parses comma-separated fields, in the order of their declaration; the price is in cents.
    pub fn parse(line: &'a str) -> Result<Self> {
        let mut fields = line.split(',');
        let mut next = || fields.next().context("an order lacks a field");
        Ok(Self {
            customer: next()?,
            id: next()?.parse()?,
            quantity: next()?.parse()?,
            price: next()?.parse::<i64>()? as f64 / 100.0,
            express: next()?.parse()?,
            product: next()?,
            channel: next()?,
            note: next()?,
            address: Address {
                street: next()?,
                city: next()?,
                zip: next()?.parse()?,
                floor: next()?.parse()?,
            },
        })
    }

    /// Uses every field, so that a sink has to read them all.
    pub fn amount(&self) -> u64 {
        let address = &self.address;
        let texts = [self.product, self.channel, self.note, address.street, address.city];
        let numbers = self.id + self.quantity + self.price as i64 + address.zip + address.floor;
        numbers as u64 + u64::from(self.express) + texts.map(str::len).iter().sum::<usize>() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_split_at_ascii_space_only() {
        let found: Vec<_> = words(" A\x0bb\x0c\r\tc\u{a0}d\x1fe  f").collect();
        assert_eq!(found, ["A", "b", "c\u{a0}d\x1fe", "f"]);
        assert_eq!(words(" \t").count(), 0);
    }
}
