#!/usr/bin/env bash
# Starts a cluster, counts the words of a text on two workers, prints the top words and the rate, and cleans up.
#
# Usage: run-demo.sh [TEXT]
# The default text is the dictionary of Debian's dict-gcide. GALE and WORD_COUNT name other builds to run.
set -euo pipefail
export LC_ALL=C

built=${CARGO_TARGET_DIR:-$(dirname "$0")/../target}/demo
gale=$(realpath -e "${GALE:-$built/gale}")
word_count=$(realpath -e "${WORD_COUNT:-$built/word-count}")
source=$(realpath -e "${1:-/usr/share/dictd/gcide.dict.dz}")

work=$(mktemp -d)
cluster=
clean_up() {
    if [[ -n $cluster ]]; then
        kill "$cluster" 2>/dev/null || true
        wait "$cluster" || cat "$work/dev.log" >&2
    fi
    rm -rf "$work"
}
trap clean_up EXIT
cd "$work"
zcat --force <"$source" >text

# Not the default ports, which a cluster of the user's own may have.
ports=()
for ((port = 30000 + RANDOM % 2000; ${#ports[@]} < 4; port++)); do
    (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null || ports+=("$port")
done
cat >storm.yaml <<EOF
nimbus.thrift.port: ${ports[0]}
supervisor.thrift.port: ${ports[1]}
supervisor.slots.ports: [${ports[2]}, ${ports[3]}]
EOF

echo "Starting a cluster, to count the words of $source on two workers."
"$gale" dev --config storm.yaml 2>dev.log &
cluster=$!
"$gale" submit --config storm.yaml -c topology.workers=2 --wait "$word_count" -- text --out counts | tee report

printf '\nThe most frequent words:\n'
sort -t $'\t' -k2,2nr counts/* | awk -F '\t' 'NR <= 10 { printf "%10d  %s\n", $2, $1 }'
seconds=$(sed -n 's/.* finished in \([0-9.]*\) s\.$/\1/p' report)
awk -F '\t' -v seconds="$seconds" '
    { words += $2 }
    END {
        printf "\n%d words in %.2f s", words, seconds
        if (seconds > 0) printf ": %.1f million words a second, with acking on", words / seconds / 1e6
        print "."
    }' counts/*
