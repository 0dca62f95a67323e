#!/bin/bash
# HDFS on loopback, for tests and benchmarks, with its data in the current directory. `make hdfs` fetches it.
#
#   hdfs.sh serve PORT WEB_PORT DATA_PORT   runs a NameNode, and a DataNode that ends with it
#   hdfs.sh ready PORT WEB_PORT             succeeds once it takes files
#   hdfs.sh run CLASS ARGUMENT...           runs another of Hadoop's programs
#
# A core-site.xml and a krb5.conf in the directory are read. HDFS_JVM replaces the flags for a quick start.
set -euo pipefail
read -ra flags <<<"${HDFS_JVM:--XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx384m}"
java=(java "${flags[@]}" -XX:-UsePerfData -Djava.net.preferIPv4Stack=true -Djava.security.krb5.conf=krb5.conf
    -Djava.io.tmpdir="$PWD" --add-opens java.base/java.lang=ALL-UNNAMED
    --add-exports java.security.jgss/sun.security.krb5=ALL-UNNAMED -cp ".:$(dirname "$0")/../target/tools/hdfs/*")

if [[ $1 == run ]]; then
    exec "${java[@]}" "${@:2}"
elif [[ $1 == ready ]]; then
    state=$(curl --silent --fail --noproxy '*' --max-time 5 \
        "http://127.0.0.1:$3/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState")
    [[ $state == *'"FSState" : "Operational"'* && $state == *'"NumLiveDataNodes" : 1'* ]]
    [[ $state == *'"NumStaleStorages" : 0'* && $state != *'"CapacityRemaining" : 0,'* ]]
    exit
fi

printf '%s\n' log4j.rootLogger=WARN,err log4j.appender.err=org.apache.log4j.ConsoleAppender \
    log4j.appender.err.target=System.err log4j.appender.err.layout=org.apache.log4j.SimpleLayout >log4j.properties
{
    echo '<configuration>'
    printf '<property><name>%s</name><value>%s</value></property>\n' \
        fs.defaultFS "hdfs://127.0.0.1:$2" hadoop.tmp.dir "$PWD" dfs.namenode.http-address "127.0.0.1:$3" \
        dfs.datanode.address "127.0.0.1:$4" dfs.datanode.http.address 127.0.0.1:0 dfs.datanode.ipc.address 127.0.0.1:0 \
        dfs.datanode.hostname localhost dfs.replication 1 dfs.heartbeat.interval 1 dfs.namenode.safemode.extension 0 \
        dfs.namenode.datanode.registration.ip-hostname-check false ipc.client.connect.retry.interval 100 \
        ipc.client.connect.max.retries 1000
    echo '</configuration>'
} >hdfs-site.xml

mkdir -p webapps/{hdfs,datanode,static}
server=org.apache.hadoop.hdfs.server
[[ -d dfs/name/current ]] || "${java[@]}" $server.namenode.NameNode -format -nonInteractive
setpriv --pdeathsig KILL "${java[@]}" $server.datanode.DataNode &
exec "${java[@]}" $server.namenode.NameNode
