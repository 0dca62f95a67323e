#!/bin/sh
# Compiles a crate of the workspace and lints it in one pass, which spares `make test` a second look at every dependency.
exec clippy-driver "$@" --deny warnings
