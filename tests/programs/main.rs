//! Every topology that the tests submit, and the examples, in one program, so that Gale is linked once. The name of
//! its file chooses one.

macro_rules! programs {
    ($($(#[cfg($condition:meta)])? $name:pat => $module:ident $(at $path:literal)?,)*) => {
        $($(#[cfg($condition)])? $(#[path = $path])? mod $module;)*

        fn main() -> gale::Result<()> {
            match &*std::env::current_exe()?.file_name().unwrap_or_default().to_string_lossy() {
                $($(#[cfg($condition)])? $name => $module::main(),)*
                name => anyhow::bail!("there is no program called `{name}`"),
            }
        }
    };
}

programs! {
    "drpc-topology" => drpc_topology,
    #[cfg(feature = "all")]
    "exact-counts" => exact_counts,
    "kept-sums" => kept_sums,
    // The second name is the manual's.
    "numbers" | "my-topology" => numbers,
    "shell-topology" => shell_topology,
    "state-topology" => state_topology,
    "storefront" => storefront,
    "drpc-exclamation" => drpc_exclamation at "../../examples/src/bin/drpc-exclamation.rs",
    "drpc-reach" => drpc_reach at "../../examples/src/bin/drpc-reach.rs",
    #[cfg(feature = "all")]
    "flume-hbase" => flume_hbase at "../../examples/src/bin/flume-hbase.rs",
    "global-count" => global_count at "../../examples/src/bin/global-count.rs",
    "trident-word-count" => trident_word_count at "../../examples/src/bin/trident-word-count.rs",
    "word-count" => word_count at "../../examples/src/bin/word-count.rs",
}
