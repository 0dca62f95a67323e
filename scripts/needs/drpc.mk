# The clients that the DRPC tests call with.
THRIFT_TOOLS := target/tools/thrift

needs: curl $(THRIFT_TOOLS)/.stamp

$(THRIFT_TOOLS)/.stamp: scripts/needs/drpc.mk
	$(call provide,python3 -c 'import ensurepip',python3-venv)
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet thrift==0.25.0
	touch $@
