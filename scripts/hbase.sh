#!/bin/bash
# HBase on loopback, for tests and benchmarks, with its data in the current directory. `make hbase` fetches it.
#
#   hbase.sh serve PORT ZOOKEEPER_PORT      runs HBase in one process, and a Thrift2 gateway that ends with it
#   hbase.sh ready PORT ZOOKEEPER_PORT      succeeds, in the same directory, once both serve
#   hbase.sh thrift2 PORT ZOOKEEPER_PORT [OPTION...]    runs one more gateway; `thrift` is the older kind
#   hbase.sh run CLASS ZOOKEEPER_PORT       runs a Java client
#
# HBASE_JVM replaces the flags for a quick start.
set -euo pipefail
read -ra flags <<<"${HBASE_JVM:--XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx1g}"
java=(java "${flags[@]}" -XX:-UsePerfData -Djava.net.preferIPv4Stack=true -Djava.security.krb5.conf=krb5.conf
    -Djava.io.tmpdir="$PWD" --add-opens java.base/java.nio=ALL-UNNAMED --add-opens java.base/sun.nio.ch=ALL-UNNAMED
    --add-opens java.base/java.lang=ALL-UNNAMED --add-opens java.base/jdk.internal.misc=ALL-UNNAMED
    --add-exports java.security.jgss/sun.security.krb5=ALL-UNNAMED -cp ".:$(dirname "$0")/../target/tools/hbase/*")
package=org.apache.hadoop.hbase

if [[ $1 == ready ]]; then
    grep -q 'Master has completed initialization' master.log
    : <>"/dev/tcp/127.0.0.1/$2"
    exit
fi

# A gateway takes -DKEY=VALUE and then ignores it, so those go into its file.
settings=()
for option in "${@:4}"; do
    [[ ! $option =~ ^-D([^=]+)=(.*) ]] || settings+=("${BASH_REMATCH[@]:1}")
done

printf '%s\n' log4j.rootLogger=WARN,err log4j.appender.err=org.apache.log4j.ConsoleAppender \
    log4j.appender.err.target=System.err log4j.appender.err.layout=org.apache.log4j.SimpleLayout \
    log4j.logger.$package.master.HMaster=INFO,master log4j.appender.master=org.apache.log4j.FileAppender \
    log4j.appender.master.file=master.log log4j.appender.master.layout=org.apache.log4j.SimpleLayout >log4j.properties
{
    echo '<configuration>'
    printf '<property><name>%s</name><value>%s</value></property>\n' \
        hbase.tmp.dir "$PWD/data" hbase.zookeeper.quorum 127.0.0.1 hbase.zookeeper.property.clientPort "$3" \
        hbase.master.hostname localhost hbase.unsafe.regionserver.hostname localhost \
        hbase.master.ipc.address 127.0.0.1 hbase.regionserver.ipc.address 127.0.0.1 \
        hbase.regionserver.thrift.ipaddress 127.0.0.1 hbase.localcluster.assign.random.ports true \
        hbase.master.info.port -1 hbase.regionserver.info.port -1 hbase.thrift.info.port -1 \
        hbase.unsafe.stream.capability.enforce false hbase.wal.provider filesystem \
        hbase.master.wait.on.regionservers.timeout 0 hbase.master.wait.on.regionservers.interval 0 \
        hbase.regionserver.msginterval 500 hbase.thrift.minWorkerThreads 64 "${settings[@]}"
    echo '</configuration>'
} >hbase-site.xml

case $1 in
serve)
    rm -f master.log
    setpriv --pdeathsig KILL "${java[@]}" $package.thrift2.ThriftServer --port "$2" &
    exec "${java[@]}" $package.master.HMaster start
    ;;
run) exec "${java[@]}" "$2" ;;
*) exec "${java[@]}" "$package.$1.ThriftServer" "${@:4}" --port "$2" ;;
esac
