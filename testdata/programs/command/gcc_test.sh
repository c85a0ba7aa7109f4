#!/bin/bash
# Compiles gcc.cc with GCC for the processor $1, links it with racegate c++, and runs its scenarios.
set -euo pipefail

object=$(mktemp --suffix=.o)
trap 'rm "$object"' EXIT
prefix=${RACEGATE_PREFIX:-tools/prefix}
eval "flags=($("$prefix/bin/racegate" gcc-flags --compile))"
# shellcheck disable=SC2154
"$1-linux-gnu-g++" -std=c++20 -O2 -Werror -I. "${flags[@]}" -c testdata/programs/command/gcc.cc -o "$object"
testdata/harness/run_scenarios.py --prefix="$prefix" --arch="$1" "$object"
