//! The worker for a package that has no program of its own.

fn main() -> std::process::ExitCode {
    gale_cli::worker()
}
