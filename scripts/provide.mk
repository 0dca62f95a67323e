# $(call provide,CHECK,PACKAGES) installs the Debian packages unless the check succeeds.
as_root := $(if $(filter 0,$(shell id -u)),,sudo)
provide = @$(1) >/dev/null || { $(as_root) apt-get update -qq && $(as_root) env DEBIAN_FRONTEND=noninteractive apt-get install --yes -qq $(2); }
