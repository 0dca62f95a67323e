#!/bin/bash
# A host's `scp FILE... root@HOST:`. The hosts' homes lie side by side.
host=${*: -1}
host=${host#root@}
exec cp "${@:1:$#-1}" "$HOME/../${host%:}/"
