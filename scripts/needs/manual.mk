# The manual's generated pages, and rustdoc.
.PHONY: reference doc

reference: toolchain
	GALE_WRITE_REFERENCE=1 cargo test --locked --package gale-codegen
	GALE_WRITE_REFERENCE=1 $(CLUSTER_TESTS) manual::reference

# Rustdoc checks an item only in its own crate, so this takes them all. That is minutes too slow for `lint`.
doc: toolchain
	RUSTDOCFLAGS=--deny=warnings cargo doc --workspace --lib --no-deps --locked
