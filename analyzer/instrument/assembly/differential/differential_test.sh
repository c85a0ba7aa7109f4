#!/bin/bash
# Builds every handled AArch64 form plain, rewritten as text and patched as machine code, and compares
# them under QEMU.
set -euo pipefail

clang=$1
tools=analyzer/instrument/assembly
here=$tools/differential
work=$TEST_TMPDIR

"$here/write_forms" >"$work/forms.s"
sed 's/\bforms\b/plain_forms/' "$work/forms.s" >"$work/plain.s"
sed 's/\bforms\b/hooked_forms/' "$work/forms.s" |
  "$tools/racegate-as" --target=aarch64-linux-gnu - -o "$work/hooked.s"
sed 's/\bforms\b/hooked_forms/' "$work/forms.s" | "$here/patch_forms" >"$work/patched.s"
sed -i 's/hint\s#126/ldr x30, [sp]/; s/hint\s#127/str x30, [sp]/' "$work"/{plain,hooked,patched}.s

flags=(--target=aarch64-linux-gnu -std=c++20 -O2 -fno-exceptions "-I$PWD" -static -fuse-ld=lld
  -Wall -Wextra -Werror -Wno-unused-command-line-argument)
for source in "$here"/{compare.cc,recorder.cc,machine.S} "$work/plain.s" \
  analyzer/runtime/assembly/{requests_aarch64.cc,trampolines_aarch64.S}; do
  "$clang" "${flags[@]}" -c "$source" -o "$work/$(basename "$source").o"
done
for forms in hooked patched; do
  "$clang" "${flags[@]}" "$work"/*.o "$work/$forms.s" -o "$work/compare"
  qemu-aarch64 -cpu max "$work/compare"
done
