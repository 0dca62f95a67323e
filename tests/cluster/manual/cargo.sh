#!/bin/bash
# Stands in for `cargo run` and `cargo build --release` in the tutorial's test. Cargo would take minutes to build Gale
# again, so this links the project against the newest library that this checkout has built in $LIBRARIES.
set -euo pipefail
if [[ $1 == add ]]; then
    exec "$CARGO" "$@" --offline
fi
source=$(realpath "$(dirname "$(realpath "$0")")/../../../crates/gale")
newest=
for library in "$LIBRARIES"/libgale-*.rlib; do
    if [[ $library -nt $newest ]] && grep -qF "$source/" "$library"; then
        newest=$library
    fi
done

program=target/release/${PWD##*/}
mkdir -p target/release
"$RUSTC" src/main.rs --edition 2024 --deny warnings --extern "gale=$newest" -L "dependency=$LIBRARIES" -o "$program"
if [[ $1 == run ]]; then
    exec "$program"
fi
