#!/usr/bin/env python3
"""Explores small programs of atomics, and compares their outcomes with those that C++ allows."""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
HERE = Path("testdata/programs/schedules")
sys.path[:0] = ["testdata/harness", str(HERE)]

from gate import Verdicts, run_gate  # noqa: E402
from memory_model import (  # noqa: E402
    ACQ_REL,
    ACQUIRE,
    RELAXED,
    RELEASE,
    SEQ_CST,
    Operation,
    outcomes,
)

PREFIX = os.environ.get("RACEGATE_PREFIX", "tools/prefix")
ORDERS = {"": RELAXED, "a": ACQUIRE, "r": RELEASE, "b": ACQ_REL, "s": SEQ_CST}

# Each has its telling outcome, and whether C++ allows that. "Wx1r" stores 1 to x with release.
LITMUS_TESTS = {
    "message_passing": ("Wx1 Wy1 | Ry0 Rx0", (1, 0, 1, 1), True),
    "message_passing_released": ("Wx1 Wy1r | Ry0a Rx0", (1, 0, 1, 1), False),
    "message_passing_fenced": ("Wx1 Fx0r Wy1 | Ry0 Fx0a Rx0", (1, 0, 1, 1), False),
    "release_sequence": ("Wx1 Wy1r | Uy2 | Ry0a Rx0", (1, 2, 0, 1, 2), False),
    "store_buffering": ("Wx1r Ry0a | Wy1r Rx0a", (0, 0, 1, 1), True),
    "store_buffering_in_total_order": ("Wx1s Ry0s | Wy1s Rx0s", (0, 0, 1, 1), False),
    "store_buffering_fenced": ("Wx1 Fx0s Ry0 | Wy1 Fx0s Rx0", (0, 0, 1, 1), False),
    "store_buffering_half_fenced": ("Wx1 Fx0s Ry0 | Wy1s Rx0s", (0, 0, 1, 1), False),
    "iriw": ("Wx1r | Wy1r | Rx0a Ry0a | Ry0a Rx0a", (1, 0, 1, 0, 1, 1), True),
    "iriw_in_total_order": ("Wx1s | Wy1s | Rx0s Ry0s | Ry0s Rx0s", (1, 0, 1, 0, 1, 1), False),
    "two_plus_two_writes": ("Wx1r Wy2r | Wy1r Wx2r", (1, 1), True),
    "two_plus_two_writes_in_total_order": ("Wx1s Wy2s | Wy1s Wx2s", (1, 1), False),
    "two_plus_two_writes_fenced": ("Wx1 Fx0s Wy2 | Wy1 Fx0s Wx2", (1, 1), False),
    "read_read_coherence": ("Wx1 Wx2 | Rx0 Rx0", (2, 1, 2, 0), False),
    "read_write_causality": ("Wx1 | Rx0 Wy1r | Ry0a Rx0", (1, 1, 0, 1, 1), False),
}


def parse(text):
    return [
        [Operation(w[0], "xy".index(w[1]), int(w[2]), ORDERS[w[3:]]) for w in thread.split()]
        for thread in text.split("|")
    ]


def generate(seed):
    chance = random.Random(seed)
    orders = {"R": ["", "a", "s"], "W": ["", "r", "s"], "U": list(ORDERS), "F": list("arbs")}
    values = iter(range(1, 10))

    def operation(letters):
        letter = chance.choice(letters)
        return f"{letter}{chance.choice('xy')}{next(values)}{chance.choice(orders[letter])}"

    def thread(length):
        words = [operation("RRWWWU") for _ in range(length)]
        if length == 2 and chance.random() < 0.3:
            words.insert(1, operation("F"))
        return " ".join(words)

    return " | ".join(map(thread, chance.choice([(2, 2), (2, 2), (2, 3), (1, 2, 2)])))


def explore(binary, folder, programs, schedules):
    listing, found = Path(folder, "programs"), Path(folder, "outcomes")
    lines = [" | ".join(" ".join(str(x) for op in t for x in op) for t in p) for p in programs]
    listing.write_text("\n".join(lines))
    found.write_text("")
    flags = [f"--explore={schedules}", f"--seed={schedules}"]
    run = run_gate(PREFIX, flags, [binary, str(listing), str(found), "3"], timeout=280)
    assert run.status == 0, run.output
    reached = [set() for _ in programs]
    for line in found.read_text().splitlines():
        index, *values = map(int, line.split())
        reached[index].add(tuple(values))
    return reached


def main():
    first, count = int(os.environ.get("FIRST_SEED", 0)), int(os.environ.get("PROGRAMS", 25))
    texts = {name: text for name, (text, _, _) in LITMUS_TESTS.items()}
    texts |= {f"seed_{seed}": generate(seed) for seed in range(first, first + count)}
    allowed = {name: outcomes(parse(text)) for name, text in texts.items()}
    reached = {name: set() for name in texts}
    with tempfile.TemporaryDirectory() as folder:
        binary = f"{folder}/litmus"
        build = ["c++", "-std=c++20", "-O1", "-g", "-pthread", HERE / "litmus.cc", "-o", binary]
        subprocess.run([f"{PREFIX}/bin/racegate", *build], check=True)
        # Those that still lack an outcome get more schedules.
        names = list(texts)
        for schedules in (100, 300, 900, 2700):
            programs = [parse(texts[name]) for name in names]
            for name, more in zip(names, explore(binary, folder, programs, schedules), strict=True):
                reached[name] |= more
            if not (names := [name for name in names if allowed[name] - reached[name]]):
                break
    verdicts = Verdicts()
    for name, text in texts.items():
        problems = [f"reaches {each}" for each in sorted(reached[name] - allowed[name])]
        problems += [f"never reaches {each}" for each in sorted(allowed[name] - reached[name])]
        if (
            name in LITMUS_TESTS
            and (LITMUS_TESTS[name][1] in allowed[name]) != LITMUS_TESTS[name][2]
        ):
            problems.append("the model is wrong about its telling outcome")
        verdicts.add(name, problems, text)
    return verdicts.finish()


if __name__ == "__main__":
    sys.exit(main())
