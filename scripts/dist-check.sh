#!/bin/bash
# Fails unless an executable needs only what every Linux with glibc 2.17 has.
# Usage: dist-check.sh EXECUTABLE
set -euo pipefail
oldest=2.17
headers=$(LC_ALL=C objdump -p "$1")
refuse() {
  echo "$1 would not run on old distributions, since it $2" >&2
  exit 1
}

newest=$({ echo $oldest && grep -oP 'GLIBC_\K\S+' <<<"$headers"; } | sort -V | tail -1)
[[ $newest == "$oldest" ]] || refuse "$1" "needs glibc $newest"
others=$(awk '$1 == "NEEDED" && $2 !~ /^(lib(c|m|dl|rt|util|pthread|gcc_s)\.so|ld-linux)/ { print $2 }' <<<"$headers")
[[ -z $others ]] || refuse "$1" "needs ${others//$'\n'/, }"
! grep -qE '^ +(RPATH|RUNPATH) ' <<<"$headers" || refuse "$1" "looks for libraries in a folder of this machine"
