# Apache Kafka's own broker, from Maven Central, and openssl to make its certificate.
KAFKA := target/tools/kafka

.PHONY: kafka
needs: kafka

kafka: $(KAFKA)/complete
	$(call provide,command -v java,default-jre-headless)
	$(call provide,command -v openssl,openssl)

$(KAFKA)/complete: scripts/needs/kafka.pom.xml
	$(call provide,command -v mvn,maven)
	rm -rf $(KAFKA)
	mvn --batch-mode --quiet --file $< -DoutputDirectory=$(abspath $(KAFKA)) \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	touch $@
