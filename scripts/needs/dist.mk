# A compiler from conda-forge that links against glibc 2.17, and what packs and checks a release.
PORTABLE_GCC := target/tools/portable-gcc
CONDA_PLATFORM := linux-$(subst x86_64,64,$(shell uname -m))
OLD_DEBIAN := target/tools/bullseye
DEBIAN_MIRROR := http://deb.debian.org/debian

.PHONY: dist test-dist

dist: toolchain $(PORTABLE_GCC)/.stamp
	$(call provide,perl -MFindBin -MIPC::Cmd -MTime::Piece -e 1,perl)
	scripts/dist-build.sh $(PORTABLE_GCC)/bin/$$(uname -m)-conda-linux-gnu-gcc target/portable/bin
	scripts/dist.sh target/portable/bin target/dist

test-dist: dist $(OLD_DEBIAN).tar
	$(call provide,command -v lintian,lintian)
	$(call provide,command -v ip,iproute2)
	lintian --fail-on error,warning target/dist/*.deb
	$(as_root) scripts/dist-test-hosts.sh target/dist $(PORTABLE_GCC) $(OLD_DEBIAN).tar
	scripts/dist-test-source.sh target/dist target/test-dist

# As it comes, this gcc has every program look for libraries in the compiler's own folder.
$(PORTABLE_GCC)/.stamp:
	@command -v micromamba >/dev/null || { echo "A release needs micromamba (https://mamba.readthedocs.io), \
	which fetches a compiler for old distributions" >&2; exit 1; }
	rm -rf $(@D)
	micromamba create --yes --quiet --prefix $(abspath $(@D)) --override-channels --channel conda-forge \
		gcc_impl_$(CONDA_PLATFORM)=14.4 sysroot_$(CONDA_PLATFORM)=2.17
	sed -i 's/%{!static:-rpath [^}]*}//' $(@D)/lib/gcc/*/*/specs
	touch $@

$(OLD_DEBIAN).tar:
	$(call provide,command -v mmdebstrap,mmdebstrap)
	mkdir -p $(@D)
	$(as_root) mmdebstrap --quiet --variant=apt --include=adduser,init-system-helpers,procps --format=tar \
		$(notdir $(OLD_DEBIAN)) $@.part $(DEBIAN_MIRROR)
	mv $@.part $@
