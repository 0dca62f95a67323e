# run:   start a cluster, count the words of a text (TEXT=file) on two workers, and clean up
# build: put gale and the examples in target/release/
# test:  check formatting and lints, then run every test
# bench: measure Gale beside other engines; see bench/README.md
DICTIONARY := /usr/share/dictd/gcide.dict.dz
export PATH := $(PATH):$(HOME)/.cargo/bin:/usr/sbin

include scripts/provide.mk

.PHONY: run build test lint bench toolchain

run: build
	$(call provide,test -f $(or $(TEXT),$(DICTIONARY)),dict-gcide)
	scripts/run-demo.sh $(TEXT)

build: toolchain
	cargo build --release --locked

test: lint
	$(call provide,test -f $(DICTIONARY),dict-gcide)
	$(call provide,command -v etcd,etcd-server)
	$(call provide,command -v ip,iproute2)
	cargo test --workspace --locked -- $(if $(as_root),,--include-ignored)

lint: toolchain
	$(call provide,command -v shellcheck,shellcheck)
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	shellcheck .ci/run scripts/*.sh

bench: toolchain
	$(MAKE) -C bench run

toolchain:
	$(call provide,command -v cc,build-essential)
	@command -v cargo >/dev/null || { echo "Gale needs Rust 1.95 or later: see https://rustup.rs" >&2; exit 1; }
