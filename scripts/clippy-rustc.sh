#!/bin/bash
# Compiles a crate of the workspace and lints it in one pass, which spares `make test` a second look at every dependency.
# Dash would drop Cargo's variables that have a hyphen in their names.
exec clippy-driver "$@" --deny warnings
