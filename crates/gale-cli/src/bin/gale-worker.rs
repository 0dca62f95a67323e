//! The worker for a package that has no program of its own.

mod alias;

use alias::main;
