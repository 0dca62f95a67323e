# What the multilang tests run, and the linters of all Python in the repository.
PYTHON_TOOLS := target/tools/python
PYTHON_WHEELS := target/tools/wheels
STORM_ADAPTERS := target/tools/storm-adapters
PYSTORM := pystorm==3.1.4 simplejson==4.3.0 six==1.17.0
PYTHON_PACKAGES := $(PYSTORM) streamparse==5.0.1 msgpack==1.2.4 ruff==0.17.8 mypy==2.5.0
UNPACK := org.apache.maven.plugins:maven-dependency-plugin:3.8.1:unpack
RUFF_FLAGS := --isolated --no-cache --line-length 110
PYTHON_FILES = $(shell git ls-files '*.py')

.PHONY: interpreters lint-python

needs: $(PYTHON_TOOLS)/.stamp
all-needs: interpreters $(PYTHON_WHEELS)/.stamp $(STORM_ADAPTERS)/.stamp
lint: lint-python

interpreters:
	$(call provide,command -v ruby,ruby)
	$(call provide,command -v node,nodejs)

$(PYTHON_TOOLS)/.stamp: scripts/needs/multilang.mk
	$(call provide,python3 -c 'import ensurepip',python3-venv)
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet $(PYTHON_PACKAGES)
	touch $@

$(PYTHON_WHEELS)/.stamp: $(PYTHON_TOOLS)/.stamp
	$(PYTHON_TOOLS)/bin/pip wheel --quiet --wheel-dir $(@D) $(PYSTORM)
	touch $@

# storm.py, storm.rb and storm.js, in resources/.
$(STORM_ADAPTERS)/.stamp: scripts/needs/multilang.mk
	$(call provide,command -v mvn,maven default-jdk-headless)
	rm -rf $(@D) && mkdir -p $(@D)
	cd $(@D) && for language in python ruby javascript; do \
		mvn --batch-mode --quiet $(UNPACK) -Dartifact=org.apache.storm:multilang-$$language:2.8.3 \
			-DoutputDirectory=. -Dproject.basedir=. || exit; \
	done
	touch $@

# pystorm has no types. Each file is a program of its own, so two may share a name.
lint-python: $(PYTHON_TOOLS)/.stamp
	$(PYTHON_TOOLS)/bin/ruff format $(RUFF_FLAGS) --check $(PYTHON_FILES)
	$(PYTHON_TOOLS)/bin/ruff check $(RUFF_FLAGS) $(PYTHON_FILES)
	for file in $(filter-out tests/%,$(PYTHON_FILES)); do \
		$(PYTHON_TOOLS)/bin/mypy --strict --ignore-missing-imports --allow-subclassing-any \
			--cache-dir target/tools/mypy $$file || exit; \
	done
