#!/bin/bash
# Builds the handled AArch64 forms plain and patched, and compares them under QEMU.
#
#   differential_test.sh CLANG base|later
set -euo pipefail

clang=$1
here=analyzer/instrument/assembly/differential
work=$TEST_TMPDIR

flags=(--target=aarch64-linux-gnu -std=c++20 -O2 -fno-exceptions "-I$PWD" -static -fuse-ld=lld
  -fno-threadsafe-statics -Wall -Wextra -Werror -Wno-unused-command-line-argument)
emulator=(qemu-aarch64 -cpu max)
if [[ $2 == later ]]; then
  flags+=(-DLATER_FORMS)
  # As on real processors, NEON is then illegal in streaming mode.
  emulator=("$RACEGATE_QEMU" -cpu "max,sme_fa64=off")
fi

"$here/write_forms" "$2" >"$work/forms.s"
sed 's/\bforms\b/plain_forms/' "$work/forms.s" >"$work/plain.s"
sed 's/\bforms\b/hooked_forms/' "$work/forms.s" | "$here/patch_forms" >"$work/patched.s"
sed -i 's/hint\s#126/ldr x30, [sp]/; s/hint\s#127/str x30, [sp]/' "$work"/{plain,patched}.s

"$clang" "${flags[@]}" "$here"/{compare.cc,recorder.cc,machine.S} "$work"/{plain,patched}.s \
  analyzer/runtime/assembly/*_aarch64.{cc,S} -o "$work/compare"
"${emulator[@]}" "$work/compare"
