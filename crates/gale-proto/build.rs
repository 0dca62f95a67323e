//! Compiles `proto/` in pure Rust, so that building a topology needs no `protoc`.

use std::path::PathBuf;

use prost::Message;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const ROOT: &str = "../../proto";
    println!("cargo::rerun-if-changed={ROOT}");
    let mut files = Vec::new();
    for entry in std::fs::read_dir(format!("{ROOT}/gale/v1"))? {
        files.push(entry?.path());
    }
    files.sort();
    let descriptors = protox::compile(files, [ROOT])?;
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec())?;
    let sorted = ["Figures", "Histogram", "Totals", "StepTier"].map(|message| format!(".gale.v1.{message}"));
    let builder = tonic_prost_build::configure().bytes(".");
    sorted
        .into_iter()
        .fold(builder, |builder, message| builder.btree_map(message))
        .compile_fds(descriptors)?;
    Ok(())
}
