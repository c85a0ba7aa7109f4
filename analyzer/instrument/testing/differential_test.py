#!/usr/bin/env python3
"""Optimized announcements stand for the same bytes as one announcement for each access.

Usage: differential_test.py LLVM_VERSION FIRST_SEED COUNT FLAGS...
Each of FLAGS is the compiler's flags for one comparison. With -ffast-math, which must then be in
all of them, the loops have floating-point sums, and so get inspectors.
"""

import collections
import os
import subprocess
import sys

import loop_programs
import toolchain
from toolchain import HOST, SCRATCH, TESTING

EVERY_ACCESS = ["-mllvm", "-racegate-every-access"]


def announced(version, source, flags):
    """Returns {(program, input, interval): {(line, kind): bytes}}, and the count of reports."""
    driver = toolchain.plain_object(HOST, TESTING / "loop_driver.cc")
    program = toolchain.build(version, HOST, [*flags, "-w", source, driver])
    reports = [line.split() for line in toolchain.run(HOST, program).splitlines()]
    sites = sorted({report[3] for report in reports})
    symbolizer = [toolchain.tool(version, "llvm-symbolizer"), "-e", program, "--functions=none"]
    frames = subprocess.check_output(symbolizer, input="\n".join(sites) + "\n", text=True)
    innermost = [int(text.split(":")[1]) for text in frames.strip().split("\n\n")]
    lines = dict(zip(sites, innermost, strict=True))
    found = collections.defaultdict(lambda: collections.defaultdict(set))
    for *interval, site, kind, offset, size in reports:
        found[tuple(interval)][lines[site], kind].update(
            range(int(offset), int(offset) + int(size))
        )
    return found, len(reports)


def differences(optimized, reference):
    """A read may be left out only where the same interval writes those bytes."""
    for interval in sorted(optimized.keys() | reference.keys()):
        ours, theirs = optimized[interval], reference[interval]
        written = set().union(*(run for (_, kind), run in theirs.items() if kind == "w"))
        for line, kind in sorted(ours.keys() | theirs.keys()):
            extra = ours[line, kind] - theirs[line, kind]
            lost = theirs[line, kind] - ours[line, kind] - (written if kind == "r" else set())
            if extra or lost:
                yield interval, line, f"{kind}: {len(extra)} bytes too many, {len(lost)} lost"


def inventions(optimized, unoptimized, merges_branches):
    """LLVM may drop accesses, but what is announced must be something that the source does."""
    for interval, ours in sorted(optimized.items()):
        theirs = unoptimized[interval]
        written = set().union(*(run for (_, kind), run in theirs.items() if kind == "w"))
        touched = set().union(*theirs.values())
        for (line, kind), run in sorted(ours.items()):
            if extra := run - (written if kind == "w" else touched):
                yield interval, line, f"{kind}: {len(extra)} bytes that the source leaves alone"
            elif run and not (merges_branches or theirs[line, kind] or theirs[line, "w"]):
                yield interval, line, f"{kind}: this line does not run"


def main():
    version, first, count, *variants = sys.argv[1:]
    start = int(os.environ.get("FIRST_SEED", first))
    seeds = range(start, start + int(count))
    floats = "-ffast-math" in variants[0]
    text = loop_programs.source(seeds, floats)
    source = SCRATCH / "programs.cc"
    source.write_text(text)
    unoptimized, _ = announced(version, source, ["-O0"])

    failed = False
    for flags in variants:
        optimized, reports = announced(version, source, flags.split())
        reference, reference_reports = announced(version, source, flags.split() + EVERY_ACCESS)
        print(f"{flags}: {reports} reports stand for {reference_reports}")
        assert 0 != reports != reference_reports, "the two builds do not differ"
        problems = [*differences(optimized, reference), *inventions(optimized, unoptimized, floats)]
        by_line = {(interval[0], line): (interval, what) for interval, line, what in problems}
        for (program, line), (interval, what) in list(by_line.items())[:20]:
            print(f"seed {seeds[int(program)]}, input {interval[1]}, line {line}: {what}")
            print("   ", text.splitlines()[line - 1])
            failed = True
    return failed


if __name__ == "__main__":
    sys.exit(main())
