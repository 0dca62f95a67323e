//! `gale supervisor` under a name of its own.

mod alias;

fn main() -> std::process::ExitCode {
    alias::run()
}
