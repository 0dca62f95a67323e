#!/bin/bash
# Builds gale and word-count for any Linux with glibc 2.17 or later, and copies them to a folder.
# Usage: dist-build.sh COMPILER OUT, where COMPILER is a gcc that links against that glibc.
set -euo pipefail
compiler=$(realpath --no-symlinks "$1")
out=$(realpath --canonicalize-missing "$2")
cd "$(dirname "$0")/.."

target=$(uname -m)-unknown-linux-gnu
export CC=$compiler
# The built-in OpenSSL does not know where a host keeps its CA certificates. This has librdkafka look for them.
export CFLAGS=-DWITH_STATIC_LIB_libcrypto=1
# This machine's libraries need a newer glibc.
export PKG_CONFIG_LIBDIR=/nonexistent
export RUSTFLAGS="-Clinker=$compiler --remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=cargo --remap-path-prefix=$PWD=."

cargo build --profile lto --locked --target "$target" --target-dir target/portable \
  --features gale-cli/portable --bin gale --bin word-count
install -D --target-directory "$out" "target/portable/$target/lto/"{gale,word-count}
