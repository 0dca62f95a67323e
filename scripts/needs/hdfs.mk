# Apache Hadoop's own HDFS, from Maven Central, and the Kerberos library that its client loads.
HDFS := target/tools/hdfs

.PHONY: hdfs
hadoop-needs: hdfs

hdfs: $(HDFS)/complete
	$(call provide,command -v java,default-jre-headless)
	$(call provide,command -v curl,curl)
	$(call provide,/sbin/ldconfig -p | grep libgssapi_krb5,libgssapi-krb5-2)

$(HDFS)/complete: scripts/needs/hdfs.pom.xml
	$(call provide,command -v mvn,maven)
	rm -rf $(HDFS)
	mvn --batch-mode --quiet --file $< -DoutputDirectory=$(abspath $(HDFS)) \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	touch $@
