//! The bolts between the source and the sink. Like Storm's, they read fields by position.

use bench_common::work::{self, Order};
use gale::prelude::*;

use crate::KEY;

pub struct Split;

impl Bolt for Split {
    fn declare(&self, streams: &mut Streams) {
        streams.declare([KEY]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        work::words(input.get(0)?).for_each(|word| out.emit((word,)));
        Ok(())
    }
}

pub struct FilterViews;

impl Bolt for FilterViews {
    fn declare(&self, streams: &mut Streams) {
        streams.declare([KEY]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        if let Some(campaign) = work::viewed_campaign(input.get(0)?)? {
            out.emit((campaign,));
        }
        Ok(())
    }
}

pub struct Relay;

impl Bolt for Relay {
    fn declare(&self, streams: &mut Streams) {
        streams.declare([KEY]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        out.emit(input.values());
        Ok(())
    }
}

pub struct ParseOrder;

impl Bolt for ParseOrder {
    fn declare(&self, streams: &mut Streams) {
        streams.declare([KEY, "id", "quantity", "price", "express", "product", "channel", "note", "address"]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut Collector) -> Result<()> {
        let Order { customer, id, quantity, price, express, product, channel, note, address } =
            Order::parse(input.get(0)?)?;
        out.emit((customer, id, quantity, price, express, product, channel, note, address));
        Ok(())
    }
}

/// Reads what [`ParseOrder`] emitted.
pub fn read_order<'a>(input: &Tuple<'a>) -> Result<Order<'a>> {
    Ok(Order {
        customer: input.get(0)?,
        id: input.get(1)?,
        quantity: input.get(2)?,
        price: input.get(3)?,
        express: input.get(4)?,
        product: input.get(5)?,
        channel: input.get(6)?,
        note: input.get(7)?,
        address: input.get(8)?,
    })
}
