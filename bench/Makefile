# The variables that choose rows and engines are listed in README.md.
MVN := mvn --batch-mode --quiet --file java/pom.xml
JAVA_SOURCES := $(shell find java -name target -prune -o \( -name '*.java' -o -name pom.xml \) -print)
DICTIONARY := /usr/share/dictd/gcide.dict.dz
export PATH := $(PATH):/usr/sbin

# Storm's daemons listen on every interface and run code for anyone, so a run gets a network of its own
# with only loopback. Its own process ids ensure that nothing outlives it, even if it is killed.
ISOLATE := unshare --map-root-user --net --pid --mount-proc --kill-child sh -c 'ip link set lo up && exec "$$0" "$$@"'

comma := ,
# Non-empty if the run includes one of the given engines.
uses = $(if $(ENGINES),$(filter $(1),$(subst $(comma), ,$(ENGINES))),all)
# The same for groups.
has = $(if $(ONLY),$(filter $(1),$(subst $(comma), ,$(ONLY))),all)

include ../scripts/provide.mk

.PHONY: run again interfaces lint test gale-cli connectors

# Not --locked: the lock file has to follow Gale's own dependencies.
run: target/inputs/.stamp $(if $(call uses,storm flink gale-java),java/target/.stamp) \
		$(if $(and $(call uses,gale gale-java),$(filter-out connectors,$(or $(ONLY),all))),gale-cli) \
		$(if $(call has,connectors java),connectors)
	$(call provide,test -f $(DICTIONARY),dict-gcide)
	$(call provide,command -v ip,iproute2)
	$(if $(call has,multilang),$(MAKE) -C .. target/tools/python/.stamp)
	$(if $(call has,java),$(MAKE) -C .. java)
	cargo build --release
	@$(ISOLATE) target/release/bench-driver

# Runs what was last built.
again:
	@$(ISOLATE) target/release/bench-driver

# GALE names another build to time.
interfaces: $(if $(GALE),,gale-cli)
	$(call provide,command -v ip,iproute2)
	@$(ISOLATE) python3 -B interfaces/main.py $(or $(GALE),../target/release/gale)

lint: java/target/.stamp
	cargo fmt --check
	cargo clippy --all-targets -- -D warnings
	$(MVN) compile checkstyle:check

test:
	cargo test --package bench-common --package bench-driver

gale-cli:
	$(call provide,command -v etcd,etcd-server)
	cd .. && cargo build --release --workspace --bin gale

# Built in the root workspace, which has the client libraries already.
connectors:
	$(MAKE) -C .. kafka store-servers hbase hdfs seaweedfs
	cd .. && cargo build --release --workspace --bin bench-connectors

# The driver makes the inputs that are missing, so a change to their recipe only has to remove them.
target/inputs/.stamp: driver/src/inputs.rs
	rm -rf $(@D) && mkdir -p $(@D) && touch $@

java/target/.stamp: $(JAVA_SOURCES)
	$(call provide,command -v mvn,maven default-jdk-headless)
	rm -rf java/*/target
	$(MVN) package
	mkdir -p $(@D) && touch $@
