#!/bin/bash
# Runs the archive on glibc 2.17, and installs, upgrades and purges the package on an old Debian. It needs root.
# Usage: dist-test-hosts.sh DIST COMPILER_FOLDER DEBIAN.tar
set -euo pipefail
export LC_ALL=C
# Every process, mount and port of the test ends with it.
[[ $$ == 1 ]] || exec unshare --mount --net --pid --fork --kill-child --mount-proc "$0" "$@"
trap '(($? == 0)) || { echo "$0 failed at: $BASH_COMMAND"; tail -n 20 /mnt/*/work/dev.log; } >&2' EXIT
dist=$(realpath "$1")
compiler=$(realpath "$2")
debian=$(realpath "$3")
scripts=$(realpath "$(dirname "$0")")
ip link set lo up
mount -t tmpfs -o mode=755 tmpfs /mnt
(cd "$dist" && sha256sum --check SHA256SUMS)

make_root() {
  root=/mnt/$1
  mkdir -p "$root"/{dev,proc,tmp,work}
  mount --rbind /dev "$root/dev"
  mount -t proc proc "$root/proc"
}

# Runs a command on the host under test.
there() { env -i PATH=/opt/bin:/usr/sbin:/usr/bin:/sbin:/bin "$(command -v unshare)" --root "$root" --wd /work "$@"; }

eventually() {
  local deadline=$((SECONDS + 60))
  until "$@" >/dev/null; do
    ((SECONDS < deadline))
    sleep 0.1
  done
}

unpack_archive() {
  mkdir -p "$root/opt"
  tar --extract --file "$dist"/gale-*.tar.gz --directory "$root/opt" --strip-components 1 "$@"
}

# Has the running cluster count the manual's words, and compares with coreutils.
count_words() {
  cat "$scripts"/../docs/*.md >"$root/work/text"
  there gale submit --wait -c topology.workers=2 /opt/examples/word-count -- text --out /tmp/counts
  tr -s ' \t-\r' '\n' <"$root/work/text" | sort | uniq -c | awk 'NF == 2 { print $2 "\t" $1 }' | sort |
    cmp - <(sort "$root"/tmp/counts/*)
}

echo "== The archive, with nothing but glibc 2.17 and libgcc"
make_root glibc
cp -a "$compiler"/*/sysroot/lib64 "$root/"
cp "$compiler/lib/libgcc_s.so.1" "$root/lib64/"
ln -s lib64 "$root/lib"
unpack_archive
there /lib64/libc.so.6 | grep 'version 2\.17'
there gale dev 2>"$root/work/dev.log" &
count_words
pkill --parent $!
wait $!

echo "== The package"
make_root debian
tar --extract --file "$debian" --directory "$root" --exclude=./dev
chmod 777 "$root/work"
unpack_archive --wildcards '*/examples/word-count'
cp "$dist"/gale_*.deb "$root/work/gale.deb"
there dpkg --install gale.deb
[[ $(there stat -c %U:%a /var/lib/gale) == gale:750 ]]
there setpriv --reuid gale --regid gale --clear-groups gale dev -c storm.local.dir=/var/lib/gale \
  -c storm.log.dir=/var/log/gale 2>"$root/work/dev.log" &
count_words

echo "== An upgrade under a running topology"
cat >"$root/work/names.yaml" <<'YAML'
name: names
spouts: [{id: words, className: org.apache.storm.testing.TestWordSpout}]
bolts: [{id: log, className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt}]
streams: [{from: words, to: log, grouping: {type: SHUFFLE}}]
YAML
worker() { pgrep --full '^gale-worker'; }
has_logged() { grep --quiet --no-messages 'id: {}' "$root"/var/log/gale/workers-artifacts/names*/*/worker.log; }
there gale submit names.yaml
eventually has_logged
before=$(worker)
echo '# an edit' >>"$root/etc/gale/storm.yaml"
"$scripts/dist-deb.sh" "$root/usr/bin/gale" "$root/work/newer.deb" 9999
there dpkg --install newer.deb
grep --quiet '# an edit' "$root/etc/gale/storm.yaml"
[[ $(worker) == "$before" && $(readlink "/proc/$before/exe") == *' (deleted)' ]]
# The supervisor's executable is gone too, and it must still be able to start a worker.
kill -KILL "$before"
is_replaced() { [[ $(worker) != "$before" ]] && worker; }
eventually is_replaced
truncate --size 0 "$root"/var/log/gale/workers-artifacts/names*/*/worker.log
eventually has_logged

echo "== A purge stops the workers, and keeps the data"
pkill -KILL --parent $!
worker
there dpkg --purge gale | tee /mnt/said
[[ -z $(worker) && ! -e $root/usr/bin/gale && ! -e $root/etc/gale && -d $root/var/lib/gale/gale ]]
grep --quiet 'kept /var/lib/gale' /mnt/said
echo "The archive and the package work."
