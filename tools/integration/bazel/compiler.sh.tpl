#!/bin/sh
# This file is an input of every action, so another clang means another cache key:
# {version}
prefix=${0%/*}/prefix
RACEGATE_CLANG='{clang}' exec "$prefix/bin/racegate" cc "--racegate-prefix=$prefix" "$@"
