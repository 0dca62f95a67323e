//! Generates the code for `proto/`. It is committed, since the generators would be a quarter of a new project's build.
#![cfg(test)]

use std::error::Error;
use std::fs;

use prost::Message;
use quote::ToTokens;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Fails unless the file has these contents, which `make reference` writes.
fn assert_is_current(path: &str, contents: &[u8]) -> Result<()> {
    if std::env::var_os("GALE_WRITE_REFERENCE").is_some() {
        fs::write(path, contents)?;
    }
    assert!(fs::read(path)? == contents, "{path} is out of date: run `make reference`");
    Ok(())
}

#[test]
fn the_generated_code_is_current() -> Result<()> {
    let mut files = Vec::from_iter(fs::read_dir("../../proto/gale/v1")?.flatten().map(|file| file.path()));
    files.sort();
    let (descriptors, out) = (protox::compile(files, ["../../proto"])?, tempfile::tempdir()?);
    assert_is_current("../gale-rpc/generated/descriptors.bin", &descriptors.encode_to_vec())?;
    let assert_output_is = |path: &str| {
        let items = syn::parse_file(&fs::read_to_string(out.path().join("gale.v1.rs"))?)?.items;
        let code = String::from_iter(items.iter().map(|item| format!("{}\n", item.to_token_stream())));
        assert_is_current(path, format!("// @generated from proto/ by `make reference`.\n{code}").as_bytes())
    };

    let sorted = ["Figures", "Histogram", "Totals", "StepTier"].map(|message| format!(".gale.v1.{message}"));
    let mut messages = prost_build::Config::new();
    messages.out_dir(out.path()).bytes(["."]).btree_map(sorted).compile_fds(descriptors.clone())?;
    assert_output_is("../gale-proto/generated/messages.rs")?;

    for (path, is_server) in
        [("../gale-rpc/generated/clients.rs", false), ("../gale-rpc/generated/servers.rs", true)]
    {
        let stubs = tonic_prost_build::configure().extern_path(".gale.v1", "::gale_proto::v1");
        let stubs = stubs.out_dir(out.path()).build_client(!is_server).build_server(is_server);
        stubs.compile_fds(descriptors.clone())?;
        assert_output_is(path)?;
    }
    Ok(())
}
