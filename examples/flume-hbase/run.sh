#!/usr/bin/env bash
# Starts Kafka, HDFS, HBase, Flume and a cluster on loopback, writes a log while it kills the workers, compares HBase's
# counts and HDFS's lines with that log, and cleans up. `make flume-hbase` fetches and builds what it needs.
#
# GALE and COUNTER name other builds to run.
set -euo pipefail
export LC_ALL=C

here=$(realpath "$(dirname "$0")")
built=${CARGO_TARGET_DIR:-$here/../../target}/release
gale=("$(realpath -e "${GALE:-$built/gale}")" --config storm.yaml)
counter=$(realpath -e "${COUNTER:-$built/flume-hbase}")

work=$(mktemp -d)
started=()
clean_up() {
    (($? == 0)) || tail -n 20 ./*/output logs/*/*/*/worker.log >&2 || true
    # The cluster goes first, and stops its workers.
    [[ -z ${cluster:-} ]] || { kill "$cluster" && wait "$cluster"; } || true
    { kill -KILL "${started[@]}" && wait; } 2>/dev/null || true
    rm -rf "$work"
}
trap clean_up EXIT
cd "$work"

# start NAME COMMAND... runs a server in a folder of its own.
start() {
    mkdir "$1"
    env -C "$1" "${@:2}" >"$1/output" 2>&1 &
    started+=($!)
}

# await WHAT COMMAND... repeats a command until it succeeds.
await() {
    local deadline=$((SECONDS + 180))
    until "${@:2}" >attempt 2>&1; do
        ((SECONDS < deadline)) || { echo "Gave up waiting for $1:" && head -n 20 attempt && exit 1; } >&2
        sleep 1
    done
}

# Not the default ports, which servers of the user's own may have.
ports=()
for ((port = 30000 + RANDOM % 2000; ${#ports[@]} < 13; port++)); do
    (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null || ports+=("$port")
done
kafka=127.0.0.1:${ports[0]} hdfs=hdfs://127.0.0.1:${ports[2]} hbase=127.0.0.1:${ports[5]}
printf '%s\n' "kafka=$kafka" "hbase=$hbase" "archive=$hdfs/archive" roll_secs=2 >site.properties
cat >storm.yaml <<EOF
nimbus.thrift.port: ${ports[7]}
supervisor.thrift.port: ${ports[8]}
supervisor.slots.ports: [${ports[9]}, ${ports[10]}, ${ports[11]}, ${ports[12]}]
gale.state.store: $hdfs/state
EOF

echo "Starting Kafka, HDFS, HBase, Flume and Gale."
scripts=$here/../../scripts
start kafka "$scripts/kafka.sh" serve "${ports[@]:0:2}" num.partitions=2
start hdfs "$scripts/hdfs.sh" serve "${ports[@]:2:3}"
start hbase "$scripts/hbase.sh" serve "${ports[@]:5:2}"
await Kafka "$scripts/kafka.sh" ready "${ports[0]}"
await HDFS "$scripts/hdfs.sh" ready "${ports[@]:2:2}"
await HBase env -C hbase "$scripts/hbase.sh" ready "${ports[5]}"
start flume KAFKA="$kafka" LOG_FILE="$work/app.log" "$here/agent.sh"
mkdir gale
"${gale[@]}" dev >gale/output 2>&1 &
cluster=$!
"${gale[@]}" submit "$counter" -- "$kafka" "$hbase"
"${gale[@]}" submit "$here/archive.yaml" -f site.properties

write_log() {
    for _ in {1..20}; do
        written=$(wc -l <app.log)
        awk -v first="$written" 'BEGIN {
            for (n = first; n < first + 500; n++)
                printf "%s /page/%d status=%d user%d\n", n % 7 ? "GET" : "POST", sqrt(n % 401), n % 53 ? 200 : 500, n / 9
        }' >>app.log
        sleep 0.1
    done
}

read_back() {
    rm -rf found
    "${gale[@]}" local "$here/read-back.yaml" -f site.properties -c gale.state.store=storm-local/read-back --local-ttl 0
}

# A word whose only count was undone has an empty value.
is_exact() {
    read_back && diff <(sort app.log) <(sort found/lines/*) &&
        diff <(tr ' ' '\n' <app.log | sort | uniq -c | awk '{ print $2, $1 }') <(awk 'NF == 2 { print $1, $2 }' found/counts/* | sort)
}

touch app.log
write_log
await "the first lines" is_exact
for round in 1 2; do
    write_log
    mapfile -t workers < <("${gale[@]}" list --json | grep -oP '"pid": ?\K[1-9]\d*')
    echo "Killing ${#workers[@]} workers, after $(wc -l <app.log) lines (round $round of 2)."
    kill -KILL "${workers[@]}"
    write_log
    await "the results" is_exact
done

printf '\nThe most frequent words, from HBase:\n'
sort -k2,2nr found/counts/* | awk 'NR <= 6 { printf "%10d  %s\n", $2, $1 }'
echo
echo "Compared with the log of $(wc -l <app.log) lines: the counts in HBase and the lines in HDFS. Both are exact."
