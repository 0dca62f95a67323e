# Apache Kafka's own broker, from Maven Central, and openssl to make its certificate.
.PHONY: kafka
all-needs: kafka

kafka: target/tools/kafka/complete
	$(call provide,command -v java,default-jre-headless)
	$(call provide,command -v openssl,openssl)
