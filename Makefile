# run:       start a cluster, count the words of a text (TEXT=file) on two workers, and clean up
# build:     put gale and the examples in target/release/
# dist:      put a release archive and a Debian package, for glibc 2.17 or later, in target/dist/
# test:      check formatting and lints, then run every test that needs neither root nor Hadoop
# test-root: run the tests that make network namespaces or act as another user, through sudo unless root
# test-hadoop: run the tests against HDFS, HBase and Flume
# test-dist: install Gale in each way, on old systems too, and run topologies
# chaos:     run seeded random faults against a numbered stream: [ONLY=acking|trident|state] [SEED=n] [FAULTS=n]
# bench:     measure Gale beside other engines; see bench/README.md
DICTIONARY := /usr/share/dictd/gcide.dict.dz
CLUSTER_TESTS := cargo test --workspace --locked --test cluster
CHAOS_RUNS := acking trident state
export PATH := $(PATH):$(HOME)/.cargo/bin:/usr/sbin

include scripts/provide.mk

# Each file adds what one area's tests need to `needs` or `hadoop-needs`, and its linters to `lint`.
include $(wildcard scripts/needs/*.mk)
.DEFAULT_GOAL := run

.PHONY: needs hadoop-needs run build test test-programs test-services test-root test-hadoop chaos lint bench toolchain etcd

run: toolchain
	cargo build --release --locked --bin gale --bin word-count
	$(call provide,test -f $(or $(TEXT),$(DICTIONARY)),dict-gcide)
	scripts/run-demo.sh $(TEXT)

build: toolchain
	cargo build --release --locked

# Downloads run beside the build, and since tests spend much of their time waiting, more run than there are cores.
test: toolchain
	$(MAKE) --jobs=2 test-programs test-services
	$(MAKE) lint
	RUST_TEST_THREADS=$$(($$(nproc) + 1)) cargo test --workspace --locked
	$(MAKE) -C bench test

test-programs:
	MAKEFLAGS= cargo test --workspace --locked --no-run

# One at a time, because apt takes a lock.
test-services:
	$(MAKE) --jobs=1 etcd needs
	$(call provide,test -f $(DICTIONARY),dict-gcide)

# Only the tests run as root, so that the build stays the user's.
test-root: toolchain etcd
	$(call provide,command -v ip,iproute2)
	$(CLUSTER_TESTS) $(if $(as_root),--config 'target."cfg(unix)".runner="$(as_root)"') -- --ignored --skip hadoop::

# Each of these starts several JVMs.
test-hadoop: toolchain etcd hadoop-needs
	$(CLUSTER_TESTS) -- --include-ignored --test-threads=2 hadoop::

chaos: toolchain etcd $(if $(filter acking state,$(ONLY)),,kafka store-servers)
	$(if $(filter-out $(CHAOS_RUNS),$(ONLY)),$(error ONLY must be one of: $(CHAOS_RUNS)))
	GALE_CHAOS_SEED=$(or $(SEED),1) GALE_CHAOS_FAULTS=$(or $(FAULTS),$(if $(filter trident state,$(ONLY)),100,200)) \
		$(CLUSTER_TESTS) -- --nocapture $(addprefix chaos::,$(or $(ONLY),$(CHAOS_RUNS)))

lint: toolchain
	$(call provide,command -v shellcheck,shellcheck)
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	shellcheck .ci/run scripts/*.sh
	$(MAKE) -C bench lint

bench: toolchain
	$(MAKE) -C bench run

etcd:
	$(call provide,command -v etcd,etcd-server)

toolchain:
	$(call provide,command -v cc,build-essential)
	$(call provide,pkg-config --exists openssl zlib,pkg-config libssl-dev zlib1g-dev)
	$(call provide,command -v protoc,protobuf-compiler libprotobuf-dev)
	@command -v cargo >/dev/null || { echo "Gale needs Rust 1.95 or later: see https://rustup.rs" >&2; exit 1; }
