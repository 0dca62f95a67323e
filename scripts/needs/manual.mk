# The manual's generated pages, and rustdoc.
.PHONY: reference lint-manual

lint: lint-manual

reference: toolchain
	GALE_WRITE_REFERENCE=1 $(CLUSTER_TESTS) manual::reference

lint-manual: toolchain
	$(call provide,command -v shellcheck,shellcheck)
	shellcheck tests/cluster/manual/cargo.sh
