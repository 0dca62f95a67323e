//! `gale supervisor` under a name of its own.

mod alias;

use alias::main;
