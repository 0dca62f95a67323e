//! `gale nimbus` under a name of its own.

fn main() -> std::process::ExitCode {
    gale_cli::main(Some("nimbus"))
}
