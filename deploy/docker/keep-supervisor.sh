#!/bin/bash
# Runs `gale supervisor` with these arguments, and again whenever it exits. Were it the container's main process, its
# crash would take the workers along.
trap 'stopping=1' TERM INT

until [ -n "$stopping" ]; do
  gale supervisor "$@" &
  [ -n "$stopping" ] || wait $!
  [ -n "$stopping" ] || sleep 1
done

kill %% 2>/dev/null
wait
exec gale kill_workers "$@"
