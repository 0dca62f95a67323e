#!/usr/bin/env bash
# Runs the Flume that `make flume` fetches on flume.conf, with its files in the current directory.
set -euo pipefail
here=$(dirname "$0")
exec java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xmx256m -cp "$here/../../target/tools/flume/*" \
    org.apache.flume.node.Application --name agent --conf-file "$here/flume.conf" --no-reload-conf
