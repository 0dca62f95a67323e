# run:         start a cluster, count the words of a text (TEXT=file) on two workers, and clean up
# build:       put gale and the examples in target/release/
# java:        put what `gale jar` needs in target/java/, beside a build
# dist:        put a release archive and a Debian package, for glibc 2.17 or later, in target/dist/
# test:        check formatting and lints, and run the tests that need only etcd and Python
# test-all:    add those that need Kafka, databases, S3, a browser, root or ../shared, and the benchmark's checks
# test-root:   only those that make network namespaces or act as another user, through sudo unless root
# test-hadoop: run the tests against HDFS, HBase and Flume
# test-dist:   install Gale in each way, on old systems too, and run topologies
# chaos:       run seeded random faults against a numbered stream: [ONLY=acking|trident|state|java] [SEED=n] [FAULTS=n]
# bench:       measure Gale beside other engines; see bench/README.md
DICTIONARY := /usr/share/dictd/gcide.dict.dz
ALL := --workspace --locked
# Leaves out the JVM, and the clients of Kafka, Redis, SQL, HBase, S3 and HDFS.
CORE := $(ALL) --no-default-features --exclude gale-bench --exclude gale-codegen --exclude gale-java --exclude gale-kafka
CLUSTER_TESTS := cargo test $(ALL) --test cluster
# Tests spend much of their time waiting, so more run than there are cores. Fewer do where they start servers.
threads = RUST_TEST_THREADS=$$(($(1) * $$(nproc) + 1))
CHAOS_RUNS := acking trident state java
export PATH := $(PATH):$(HOME)/.cargo/bin:/usr/sbin

include scripts/provide.mk

# Each file adds what one area's tests need to `needs`, `all-needs` or `hadoop-needs`, and its linters to `lint` or `lint-all`.
include $(wildcard scripts/needs/*.mk)
.DEFAULT_GOAL := run

.PHONY: run build test test-all test-root test-hadoop chaos lint lint-all bench needs all-needs hadoop-needs
.PHONY: compiler toolchain etcd dictionary

run: compiler $(if $(TEXT),,dictionary)
	cargo build --profile demo --locked --no-default-features --bin gale --bin word-count
	scripts/run-demo.sh $(TEXT)

build: toolchain
	cargo build --release --locked

test: toolchain needs lint
	$(call threads,3) CARGO_INCREMENTAL=0 RUSTC_WORKSPACE_WRAPPER=$(CURDIR)/scripts/clippy-rustc.sh cargo test $(CORE)

test-all: toolchain all-needs lint-all
	$(call threads,1) cargo test $(ALL)
	$(MAKE) -C bench test
	$(MAKE) test-root

needs: etcd dictionary
all-needs: needs

# Only the tests run as root, so that the build stays the user's.
test-root: toolchain etcd
	$(call provide,command -v ip,iproute2)
	$(CLUSTER_TESTS) $(if $(as_root),--config 'target."cfg(unix)".runner="$(as_root)"') -- --ignored --skip hadoop:: --skip formats::hbase

# Each of these starts several JVMs.
test-hadoop: toolchain etcd hadoop-needs
	$(CLUSTER_TESTS) -- --include-ignored --test-threads=2 hadoop:: formats::hbase

chaos: toolchain etcd $(if $(filter acking state java,$(ONLY)),,kafka store-servers) $(if $(filter acking state trident,$(ONLY)),,java-tests)
	$(if $(filter-out $(CHAOS_RUNS),$(ONLY)),$(error ONLY must be one of: $(CHAOS_RUNS)))
	GALE_CHAOS_SEED=$(or $(SEED),1) GALE_CHAOS_FAULTS=$(or $(FAULTS),$(if $(filter trident state java,$(ONLY)),100,200)) \
		$(CLUSTER_TESTS) -- --nocapture $(addprefix chaos::,$(or $(ONLY),$(CHAOS_RUNS)))

# Clippy is not here: `test` runs it as it builds, and `lint-all` by itself.
lint: toolchain
	$(call provide,command -v shellcheck,shellcheck)
	cargo fmt --all --check
	rustfmt --edition 2024 --check tests/programs/*.rs
	shellcheck .ci/run $(shell git ls-files '*.sh') $(addprefix deploy/debian/,postinst prerm postrm)

lint-all: lint
	cargo clippy $(ALL) --all-targets -- -D warnings
	cargo clippy --locked --no-default-features --bin gale --bin word-count -- -D warnings
	cargo clippy --locked --no-default-features --package gale -- -D warnings
	$(MAKE) -C bench lint

bench: toolchain
	$(MAKE) -C bench run

etcd:
	$(call provide,command -v etcd,etcd-server)

dictionary:
	$(call provide,test -f $(DICTIONARY),dict-gcide)

compiler:
	$(call provide,command -v cc,build-essential)
	@command -v cargo >/dev/null || { echo "Gale needs Rust 1.95 or later: see https://rustup.rs" >&2; exit 1; }

toolchain: compiler
	$(call provide,pkg-config --exists openssl zlib,pkg-config libssl-dev zlib1g-dev)
	$(call provide,command -v protoc,protobuf-compiler libprotobuf-dev)
