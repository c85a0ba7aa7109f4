#!/bin/bash
# Runs the scenarios on AArch64, and compares what each prints with what its normal build prints.
set -euo pipefail

clang=$1
here=testdata/programs/libraries
sources=("$here/gemmlowp.cc" "$here/portable_simd.cc")
checked=$TEST_TMPDIR/checked
normal=$TEST_TMPDIR/normal

testdata/harness/run_scenarios.py --prefix=tools/prefix --arch=aarch64 --keep="$checked" \
  "${sources[@]}"
"$clang" --driver-mode=g++ --target=aarch64-linux-gnu -std=c++20 -O2 -pthread -I. -o "$normal" \
  "${sources[@]}"

run() { qemu-aarch64 -L /usr/aarch64-linux-gnu "$@"; }

run "$normal" list | while read -r name _; do
  expected=$(run "$normal" "$name" clean)
  actual=$(run "$checked" "$name" clean)
  echo "$name: $expected; under racegate, $actual"
  [[ -n $expected && $actual == "$expected" ]]
done
