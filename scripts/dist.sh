#!/bin/bash
# Packs the executables of dist-build.sh as an archive and a Debian package, with their checksums.
# Usage: dist.sh BUILT OUT
set -euo pipefail
umask 022
built=$(realpath "$1")
out=$(realpath --canonicalize-missing "$2")
cd "$(dirname "$0")/.."

# Prints the licence files of every library that is built in, those in C too.
notices() {
  echo "Each library's licence and source. Where a library has no text of its own, the licence's standard text applies."
  cargo tree --locked --package gale-cli --features portable --edges normal,build --prefix none --format '{p} {l}, {r}' |
    grep -v ' (/' | sed 's/ (\*)$//; s/ (proc-macro)//' | sort -u | while read -r name version licence; do
    printf '\n======== %s %s: %s\n' "$name" "$version" "$licence"
    find "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$name-${version#v}" -maxdepth 3 -type f \
      -iregex '.*/\(licen[cs]e\|copying\|notice\)[^/]*\|.*/licenses/.*' -print0 | sort -z | xargs -0 --no-run-if-empty cat
  done
}

scripts/dist-check.sh "$built/gale"
scripts/dist-check.sh "$built/word-count"
version=$("$built/gale" version | cut -d' ' -f2)
name=gale-$version-$(uname -m)-linux
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tree=$work/$name

scripts/dist-tree.sh "$tree"
install -D -t "$tree/bin" "$built/gale"
for alias in gale-nimbus gale-supervisor gale-worker; do
  ln -s gale "$tree/bin/$alias"
done
install -t "$tree/examples" "$built/word-count"
install -D -m 644 -t "$tree/conf" config/storm.yaml
install -m 644 -t "$tree" LICENSE
notices >"$tree/THIRD-PARTY.txt"

mkdir -p "$out"
rm -f "$out"/gale-*-linux.tar.gz "$out"/gale_*.deb
tar --create --gzip --sort=name --owner=0 --group=0 --numeric-owner --file "$out/$name.tar.gz" -C "$work" "$name"
COMPRESSION=xz NOTICES=$tree/THIRD-PARTY.txt \
  scripts/dist-deb.sh "$built/gale" "$out/gale_${version}_$(dpkg --print-architecture).deb"
cd "$out"
sha256sum gale-*-linux.tar.gz gale_*.deb | tee SHA256SUMS
