//! The `gale` command.

fn main() -> std::process::ExitCode {
    gale_cli::main()
}
