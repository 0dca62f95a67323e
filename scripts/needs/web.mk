# Prometheus and promtool. The package is unpacked, since installing it would start a service.
PROMETHEUS := target/tools/prometheus

.PHONY: curl lint-prometheus

needs: curl
all-needs: $(PROMETHEUS)/.stamp
lint-all: lint-prometheus

curl:
	$(call provide,command -v curl,curl)

$(PROMETHEUS)/.stamp:
	rm -rf $(@D) && mkdir -p $(@D)
	$(as_root) apt-get update -qq
	cd $(@D) && apt-get download -qq prometheus && dpkg-deb --extract prometheus_*.deb . && rm prometheus_*.deb
	touch $@

lint-prometheus: $(PROMETHEUS)/.stamp
	$(PROMETHEUS)/usr/bin/promtool check config --lint=all --lint-fatal --syntax-only deploy/prometheus/prometheus.yml
	$(PROMETHEUS)/usr/bin/promtool check rules --lint=all --lint-fatal deploy/prometheus/alerts.yml
	$(PROMETHEUS)/usr/bin/promtool test rules deploy/prometheus/alerts.test.yml
