# SeaweedFS, an S3 server, from conda-forge. Debian has none.
SEAWEEDFS := target/tools/seaweedfs

.PHONY: seaweedfs
all-needs: seaweedfs
hadoop-needs: seaweedfs

seaweedfs: $(SEAWEEDFS)/bin/weed
	$(call provide,command -v curl,curl)

$(SEAWEEDFS)/bin/weed:
	@command -v micromamba >/dev/null || { echo "The S3 tests need SeaweedFS. Install micromamba \
	(https://mamba.readthedocs.io), which fetches it, or put SeaweedFS 4.18's weed at $@" >&2; exit 1; }
	rm -rf $(SEAWEEDFS)
	micromamba create --yes --quiet --prefix $(abspath $(SEAWEEDFS)) --override-channels --channel conda-forge seaweedfs=4.18
