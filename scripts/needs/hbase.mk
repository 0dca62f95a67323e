# Apache HBase and Flume themselves, from Maven Central, and the example that joins them.
.PHONY: hbase flume flume-hbase

hadoop-needs: hbase target/tools/hbase/shell.jar flume kafka

flume-hbase: toolchain kafka hdfs hbase flume
	cargo build --release --locked --features gale-examples/hadoop --bin gale --bin flume-hbase
	examples/flume-hbase/run.sh

hbase flume: %: target/tools/%/complete
	$(call provide,command -v java,default-jre-headless)

# Through this the tests read and write as a Java program does. It is linted here, where HBase is at hand.
target/tools/hbase/shell.jar: tests/src/hbase/Shell.java target/tools/hbase/complete
	$(call provide,command -v javac,default-jdk-headless)
	javac -Xlint:all,-path,-classfile -Werror -proc:none -cp '$(@D)/*' -d $(@D)/shell $<
	jar --create --file $@ -C $(@D)/shell .
