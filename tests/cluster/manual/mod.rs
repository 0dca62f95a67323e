//! The manual: its links, its examples, its tutorial, and the pages that are made from the code.

mod examples;
mod links;
pub mod page;
mod reference;
mod tutorial;
