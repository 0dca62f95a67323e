# The variables that choose rows and engines are listed in README.md.
MVN := mvn --batch-mode --quiet --file java/pom.xml
JAVA_SOURCES := $(shell find java -name target -prune -o \( -name '*.java' -o -name pom.xml \) -print)
DICTIONARY := /usr/share/dictd/gcide.dict.dz
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
# Storm's daemons listen on every interface and run code for anyone, so a run gets a network of its own
# with only loopback. Its own process ids ensure that nothing outlives it, even if it is killed.
ISOLATE := unshare --map-root-user --net --pid --mount-proc --kill-child sh -c 'ip link set lo up && exec "$$0"'

comma := ,
# Non-empty if the run includes one of the given engines.
uses = $(if $(ENGINES),$(filter $(1),$(subst $(comma), ,$(ENGINES))),all)

.PHONY: run lint test gale-cli

run: $(DICTIONARY) target/inputs/.stamp $(if $(call uses,storm flink),java/target/.stamp) $(if $(call uses,gale),gale-cli)
	cargo build --release --locked
	PATH="$$PATH:/usr/sbin" $(ISOLATE) target/release/bench-driver

lint: java/target/.stamp
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings

test:
	cargo test --locked

gale-cli:
	cd .. && cargo build --release --package gale-cli

$(DICTIONARY):
	$(AS_ROOT) apt-get update && $(AS_ROOT) apt-get install --yes dict-gcide

# The driver makes the inputs that are missing, so a change to their recipe only has to remove them.
target/inputs/.stamp: driver/src/inputs.rs
	rm -rf $(@D) && mkdir -p $(@D) && touch $@

# Warnings are errors, so building the Java peers also lints them.
java/target/.stamp: $(JAVA_SOURCES)
	command -v mvn >/dev/null || { $(AS_ROOT) apt-get update && $(AS_ROOT) apt-get install --yes maven default-jdk-headless; }
	rm -rf java/*/target
	$(MVN) package
	mkdir -p $(@D) && touch $@
