#!/bin/bash
# Packs a gale executable as a Debian package.
# Usage: [COMPRESSION=xz] [NOTICES=FILE] dist-deb.sh BINARY OUT.deb [VERSION]
set -euo pipefail
umask 022
binary=${1:?usage: dist-deb.sh BINARY OUT.deb [VERSION]}
out=${2:?usage: dist-deb.sh BINARY OUT.deb [VERSION]}
version=${3:-$("$binary" version | cut -d' ' -f2)}
deploy=$(dirname "$0")/../deploy
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"

# Writes standard input to a path in the package.
put() { install -D -m 644 /dev/stdin "$root/$1"; }

install -D "$binary" "$root/usr/bin/gale"
gzip -9n <"$deploy/debian/gale.1" | put usr/share/man/man1/gale.1.gz
for name in gale-nimbus gale-supervisor gale-worker; do
  ln -s gale "$root/usr/bin/$name"
  ln -s gale.1.gz "$root/usr/share/man/man1/$name.1.gz"
done
put etc/gale/storm.yaml <"$deploy/systemd/storm.yaml"
install -D -m 644 -t "$root/usr/lib/systemd/system" "$deploy"/systemd/gale-*.service
"$binary" completions bash | put usr/share/bash-completion/completions/gale
"$binary" completions fish | put usr/share/fish/vendor_completions.d/gale.fish
"$binary" completions zsh | put usr/share/zsh/vendor-completions/_gale

"$(dirname "$0")/dist-tree.sh" "$root/usr/share/gale"
[ -z "${NOTICES:-}" ] || put usr/share/gale/THIRD-PARTY.txt <"$NOTICES"
put usr/share/doc/gale/copyright <"$deploy/debian/copyright"
put usr/share/lintian/overrides/gale <"$deploy/debian/lintian-overrides"
ln -s ../../gale/docs "$root/usr/share/doc/gale/docs"
printf 'gale (%s) unstable; urgency=medium\n\n  * See /usr/share/gale/CHANGELOG.md.\n\n -- %s  %s\n' "$version" \
  "$(sed -n 's/^Maintainer: //p' "$deploy/debian/control")" "$(date -R -u -d "@${SOURCE_DATE_EPOCH:-$EPOCHSECONDS}")" |
  gzip -9n | put usr/share/doc/gale/changelog.gz

# dpkg-shlibdeps would ask for this machine's versions and package names, which older distributions lack.
headers=$(objdump -p "$binary")
libraries="libc6 (>= $(grep -oP 'GLIBC_\K[0-9.]+' <<<"$headers" | sort -V | tail -1)), libgcc-s1 | libgcc1"
[[ $headers != *libssl.so.3* ]] || libraries+=", libssl3"
[[ $headers != *libz.so.1* ]] || libraries+=", zlib1g"

size=$(du -sk "$root" | cut -f1)
(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum) | put DEBIAN/md5sums
echo /etc/gale/storm.yaml | put DEBIAN/conffiles
install -t "$root/DEBIAN" "$deploy"/debian/{postinst,prerm,postrm}
sed -e "s/@VERSION@/$version/; s/@ARCHITECTURE@/$(dpkg --print-architecture)/; s/@SIZE@/$size/" \
  -e "s/@LIBRARIES@/$libraries/" "$deploy/debian/control" | put DEBIAN/control
dpkg-deb --root-owner-group -Z"${COMPRESSION:-none}" --build "$root" "$out" >/dev/null
