# Apache Hadoop's own HDFS, from Maven Central, and the Kerberos library that its client loads.
.PHONY: hdfs
hadoop-needs: hdfs

hdfs: target/tools/hdfs/complete
	$(call provide,command -v java,default-jre-headless)
	$(call provide,command -v curl,curl)
	$(call provide,/sbin/ldconfig -p | grep libgssapi_krb5,libgssapi-krb5-2)
