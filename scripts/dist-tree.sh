#!/bin/bash
# Copies what both the archive and the package carry: the manual, and the source that `gale new` points projects at.
# Usage: dist-tree.sh OUT
set -euo pipefail

mkdir -p "$1"
tar --create --directory "$(dirname "$0")/.." --exclude=__pycache__ --exclude=.gitignore --exclude=deploy/debian \
  --exclude=target --exclude=storm-local --exclude=node_modules --exclude=gale-credentials \
  Cargo.toml README.md CHANGELOG.md CONTRIBUTING.md bench/README.md config crates deploy docs examples java proto \
  scripts/java-runtime.sh |
  tar --extract --directory "$1" --no-same-owner
chmod -R u=rwX,go=rX "$1"
