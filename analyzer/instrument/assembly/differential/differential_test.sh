#!/bin/bash
# Builds every handled AArch64 form with and without hooks, and compares them under QEMU.
set -euo pipefail

clang=$1
tools=analyzer/instrument/assembly
here=$tools/differential
work=$TEST_TMPDIR

"$here/write_forms" >"$work/forms.s"
sed 's/\bforms\b/plain_forms/' "$work/forms.s" >"$work/plain.s"
sed 's/\bforms\b/hooked_forms/' "$work/forms.s" |
  "$tools/racegate-as" --target=aarch64-linux-gnu - -o "$work/hooked.s"
sed -i 's/hint\s#126/ldr x30, [sp]/; s/hint\s#127/str x30, [sp]/' "$work"/{plain.s,hooked.s}

"$clang" --target=aarch64-linux-gnu -std=c++20 -O2 -fno-exceptions -I. -static -fuse-ld=lld \
  -Wall -Wextra -Werror -Wno-unused-command-line-argument -o "$work/compare" \
  "$here"/{compare.cc,recorder.cc,machine.S} "$work"/{plain.s,hooked.s} \
  analyzer/runtime/assembly/{requests_aarch64.cc,trampolines_aarch64.S}
qemu-aarch64 -cpu max "$work/compare"
