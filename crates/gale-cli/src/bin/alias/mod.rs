//! Becomes the `gale` beside this program, which acts on the name that it is given. Linking the library into each
//! program instead would cost minutes of optimisation apiece.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

pub fn run() -> ExitCode {
    let name = env!("CARGO_BIN_NAME");
    let error = match env::current_exe() {
        Ok(own) => Command::new(own.with_file_name("gale")).arg0(name).args(env::args_os().skip(1)).exec(),
        Err(error) => error,
    };
    eprintln!("error: {name} needs `gale` in the same folder, and cannot run it: {error}");
    ExitCode::FAILURE
}
