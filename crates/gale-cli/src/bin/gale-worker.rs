//! The worker for a package that has no program of its own.

mod alias;

fn main() -> std::process::ExitCode {
    alias::run()
}
