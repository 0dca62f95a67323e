#!/bin/bash
# Installs the last commit with cargo, by git URL. Then builds and submits a new project of that command's, and one
# of the archive's. All is unoptimised, to be quick.
# Usage: dist-test-source.sh DIST BUILD_FOLDER
set -euo pipefail
dist=$(realpath "$1")
CARGO_TARGET_DIR=$(realpath --canonicalize-missing "$2")
export CARGO_TARGET_DIR
repository=$(realpath "$(dirname "$0")/..")
commit=$(git -C "$repository" rev-parse HEAD)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Builds a project that `gale new` makes, checks where it takes Gale from, and runs it on a cluster.
try_project() (
  export PATH=$1/bin:$PATH
  gale new "$2"
  cd "$2"
  grep --fixed-strings "$3" Cargo.toml
  cargo build
  gale dev 2>dev.log &
  trap 'kill $!; wait' EXIT
  gale submit --wait "$CARGO_TARGET_DIR/debug/$2"
  grep --no-filename --only-matching --perl-regexp '\w+\t\d+$' logs/workers-artifacts/*/*/worker.log | sort |
    diff - <(printf '%s\t%s\n' fell 1 rose 1 the 1 the 2 wind 1 wind 2)
)

cargo install --git "file://$repository" --rev "$commit" --locked --debug --config profile.dev.opt-level=0 \
  --root by-cargo gale-cli
for daemon in nimbus supervisor; do
  "by-cargo/bin/gale-$daemon" --help | grep "Usage: gale $daemon"
done
by-cargo/bin/gale-worker --help | grep "Usage: gale-worker"
try_project "$work/by-cargo" from-git "git = \"file://$repository\", rev = \"$commit\""

mkdir by-archive
tar --extract --file "$dist"/gale-*.tar.gz --directory by-archive --strip-components 1
try_project "$work/by-archive" from-archive "path = \"$(realpath by-archive)/crates/gale\""
echo "cargo install and gale new work."
