#!/usr/bin/env python3
"""Instrumented floating-point kernels give the plain build's results, bit for bit.

Usage: rounding_test.py LLVM_VERSION FIRST_SEED COUNT VARIANTS...
Each variant is a processor and the compiler's flags, as in "aarch64 -O2 -ffast-math".

Other seeds and flags may meet a case that docs/instrumentation.md lists as able to differ. On
x86-64 with -ffast-math, about one kernel in 200 does.
"""

import os
import subprocess
import sys

import float_programs
import toolchain
from toolchain import SCRATCH


def plain_results(version: str, cpu: str, arguments: list[str]) -> list[str]:
    program = str(SCRATCH / "plain")
    subprocess.run(
        [*toolchain.clang(version, cpu), "-fuse-ld=lld", *arguments, "-o", program], check=True
    )
    return toolchain.run(cpu, program).splitlines()


def main() -> bool:
    version, first, count, *variants = sys.argv[1:]
    start = int(os.environ.get("FIRST_SEED", first))
    seeds = range(start, start + int(count))
    source = SCRATCH / "kernels.cc"
    source.write_text(float_programs.source(seeds))

    failed = False
    outcomes = set()
    for variant in variants:
        cpu, *flags = variant.split()
        if cpu == "x86_64" and not toolchain.has_avx2():
            print(f"This processor cannot run {variant}.")
            continue
        arguments = [*flags, "-w", str(source)]
        plain = plain_results(version, cpu, arguments)
        ours = toolchain.run(cpu, toolchain.build(version, cpu, arguments)).splitlines()
        wrong = [seed for seed, *pair in zip(seeds, plain, ours, strict=True) if pair[0] != pair[1]]
        print(f"{variant}: {len(wrong)} of {len(seeds)} kernels differ")
        for seed in wrong:
            print(float_programs.kernel(seed))
        failed |= bool(wrong)
        outcomes.add(tuple(plain))
    assert len(outcomes) > 1 or len(variants) == 1, "the flags do not change the plain results"
    return failed


if __name__ == "__main__":
    sys.exit(main())
