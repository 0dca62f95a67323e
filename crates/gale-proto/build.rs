//! Compiles `proto/` in pure Rust, so that building a topology needs no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const ROOT: &str = "../../proto";
    println!("cargo::rerun-if-changed={ROOT}");
    let mut files = Vec::new();
    for entry in std::fs::read_dir(format!("{ROOT}/gale/v1"))? {
        files.push(entry?.path());
    }
    files.sort();
    let descriptors = protox::compile(files, [ROOT])?;
    let sorted = ["Figures", "Histogram", "Totals", "StepTier"].map(|message| format!(".gale.v1.{message}"));
    Ok(prost_build::Config::new().bytes(["."]).btree_map(sorted).compile_fds(descriptors)?)
}
