#!/bin/bash
# Kafka on loopback, for examples and benchmarks, with its data in the current directory. `make kafka` fetches it.
#
#   kafka.sh serve PORT CONTROLLER_PORT [KEY=VALUE...]   runs a broker
#   kafka.sh ready PORT                                  succeeds once it takes connections
#
# KAFKA_JVM replaces the flags for a quick start.
set -euo pipefail
read -ra flags <<<"${KAFKA_JVM:--XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx512m}"
java=(java "${flags[@]}" -XX:-UsePerfData -Djava.io.tmpdir=. -cp "$(dirname "$0")/../target/tools/kafka/*")

if [[ $1 == ready ]]; then
    : <>"/dev/tcp/127.0.0.1/$2"
    exit
fi

# A deleted topic goes at once, so that a benchmark's next run does not wait for it to reach the disk.
printf '%s\n' node.id=1 process.roles=broker,controller controller.listener.names=CONTROLLER log.dirs=data \
    "listeners=PLAINTEXT://127.0.0.1:$2,CONTROLLER://127.0.0.1:$3" "controller.quorum.voters=1@127.0.0.1:$3" \
    offsets.topic.num.partitions=1 offsets.topic.replication.factor=1 \
    log.segment.delete.delay.ms=0 log.initial.task.delay.ms=0 "${@:4}" >kafka.properties
"${java[@]}" kafka.tools.StorageTool format --ignore-formatted -c kafka.properties -t Z2FsZS1iZW5jaC1rYWZrYQ
exec "${java[@]}" kafka.Kafka kafka.properties
