//! `gale nimbus` under a name of its own.

mod alias;

use alias::main;
