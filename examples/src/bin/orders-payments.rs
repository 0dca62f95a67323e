//! Joins orders to their payments. The topology is in `../orders.rs`.

use clap::Parser;
use gale::prelude::*;

/// Finds the orders that were paid within half an hour, those that were not, and payments for no such order.
#[derive(Parser)]
struct Arguments {
    /// Lines such as {"order": 7, "customer": "c12", "time": "2026-03-01T09:00:00Z"}.
    orders: String,
    /// Lines such as {"order": 7, "amount": 19.5, "time": "2026-03-01T09:02:10Z"}.
    payments: String,
    /// The directory for the folders `paid`, `unpaid`, `stray` and `late`.
    #[arg(long)]
    out: String,
}

fn main() -> Result<()> {
    let Arguments { orders, payments, out } = Arguments::parse();
    gale::run(gale_examples::orders_payments(&orders, &payments, &out))
}
