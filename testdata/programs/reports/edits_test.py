#!/usr/bin/env python3
"""Seeded edits to generated programs: known races stay known, and a new one is never hidden.

FIRST_SEED and PROGRAMS choose the programs.
"""

import json
import os
import random
import shutil
import subprocess
import tempfile
import unittest
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

RACEGATE = Path(os.environ.get("PREFIX", "tools/prefix"), "bin/racegate").absolute()
LEVELS = ("-O0", "-O1", "-O2", "-O3")

HELPERS = """\
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
static inline void Put(int* cell, int value) { *cell = value; }
static inline void Fill(int* row, int count) {
  for (int x = 0; x < count; ++x) Put(row + x, x);
}
typedef void* (*Job)(void*);
static void Run(Job a, Job b, Job c) {
  const Job jobs[] = {a, b, c};
  pthread_t threads[3];
  for (long i = 0; i < 3 && jobs[i]; ++i) pthread_create(threads + i, 0, jobs[i], (void*)i);
  for (long i = 0; i < 3 && jobs[i]; ++i) pthread_join(threads[i], 0);
}
"""

UNRELATED = (
    "// A comment, with a { in it.",
    '_Pragma("GCC diagnostic push")',
    "#ifdef __aarch64__\nint Lanes@(void) {\n#else\nint Lanes@(int n) {\n#endif\n  return 4;\n}",
    "struct __attribute__((aligned(64))) Unused@ { int field; };",
    "void Spare@(int* row) {\n  Fill(row, 17);\n  *row = 1;\n}",
    'const char* text@ = "}; /* {";',
)


@dataclass
class Part:
    """Some globals and functions, and the lines of main that run them. `@` is the part's number."""

    code: str
    calls: str


def job(name: str, *statements: str) -> str:
    body = "".join(f"  {statement}\n" for statement in statements)
    return f"void* {name}@(void* w) {{\n{body}  return w;\n}}\n"


# Each shape has known races. With a `fault` above 0 it has a further one, very like them.


def shared_helper(fault: int) -> Part:
    fill = "Fill(rows@ + 16 * (long)w, 17);"
    again = ["Fill(rows@ + 16 * (long)w + 1, 18);"] * (fault == 1)
    code = "int rows@[64];\n" + job("Pad", fill, *again) + job("Pool", fill)
    more = {2: "Run(Pool@, Pool@, 0);", 3: "Run(Pad@, Pool@, 0);"}.get(fault, "")
    return Part(code, "Run(Pad@, Pad@, 0);\n" + more)


def counter(fault: int) -> Part:
    steps = ["int seen = hits@;", "hits@ = seen + 1;"]
    more = {1: ["hits@ = (long)w;"], 2: ["misses@ = 1;"]}.get(fault, [])
    code = "int hits@, misses@;\n" + job("Count", *steps, *more) + job("Recount", *steps)
    return Part(code, f"Run(Count@, Count@, {'Recount@' if fault == 3 else 0});")


def lost_lock(fault: int) -> Part:
    def writer(name: str, locks: bool) -> str:
        steps = ["pthread_mutex_lock(&lock@);", "level@ = 1;", "pthread_mutex_unlock(&lock@);"]
        return job(name, *(steps if locks else steps[1:2]))

    code = "volatile int level@;\npthread_mutex_t lock@ = PTHREAD_MUTEX_INITIALIZER;\n"
    code += writer("Raise", fault not in (1, 3)) + writer("Lower", fault not in (2, 3))
    return Part(code + job("Peek", "(void)level@;"), "Run(Raise@, Lower@, Peek@);")


def other_buffer(fault: int) -> Part:
    buffers = ["all@[0] = malloc(256);"]
    buffers += {1: ["all@[1] = calloc(64, 4);"], 2: ["all@[1] = spare@;"]}.get(fault, [])
    buffers += ["int local@[64];", "all@[1] = local@;"] * (fault == 3)
    code = "int *all@[3], *volatile now@, spare@[64];\n"
    code += job("Blur", "Fill(now@ + 16 * (long)w, 17);")
    loop = "for (volatile int i = 0; (now@ = all@[i]); i = i + 1) Run(Blur@, Blur@, 0);"
    return Part(code, "\n".join([*buffers, loop]))


def wide_copy(fault: int) -> Part:
    fields = ", ".join(f"f{i}" for i in range(8))
    stores = [f"state@.f{i} = 1;" for i in range(7 if fault == 1 else 6)]
    stores += ["Tune@(w);"] * (fault == 2)
    code = f"struct {{ volatile long {fields}; }} state@;\nchar copy@[64];\n"
    code += job("Tune", "state@.f7 = 1;") + job("Set", *stores)
    code += job("Copy", "memcpy(copy@, &state@, sizeof state@);")
    return Part(code, f"Run(Set@, Copy@, {'Tune@' if fault == 3 else 0});")


def lost_barrier(fault: int) -> Part:
    steps = ["phase@ = 1;", "Wait@(w);", "phase@ = 2;", "Wait@(w);", "phase@ = 3;"]
    lost = {1: [1], 2: [3], 3: [1, 3]}.get(fault, [])
    code = "volatile int phase@;\npthread_barrier_t barrier@;\n"
    code += job("Wait", "pthread_barrier_wait(&barrier@);")
    code += job("Step", *(step for i, step in enumerate(steps) if i not in lost))
    return Part(code, "pthread_barrier_init(&barrier@, 0, 2);\nRun(Step@, Step@, 0);")


SHAPES: tuple[Callable[[int], Part], ...] = (
    shared_helper,
    counter,
    lost_lock,
    other_buffer,
    wide_copy,
    lost_barrier,
)
FAULTS = (1, 2, 3)


def reformatted(code: str, rng: random.Random) -> str:
    lines = []
    for line in code.splitlines():
        if line.startswith("  ") and rng.random() < 0.3:
            line = rng.choice([line.replace(" = ", " =\n    "), line + "  // Why.", "\n\t" + line])
        lines.append(line)
    return "\n".join(lines) + "\n"


def program(parts: dict[int, Part], rng: random.Random) -> str:
    """The same races for any `rng`, in another layout."""
    order = rng.sample(sorted(parts), len(parts))
    text = '#include "helpers.h"\n'
    for number in order:
        unrelated = "".join(extra + "\n" for extra in rng.sample(UNRELATED, rng.randrange(3)))
        text += (unrelated + reformatted(parts[number].code, rng)).replace("@", str(number))
    rng.shuffle(order)
    calls = "\n".join(parts[number].calls.replace("@", str(number)) for number in order)
    return text + f"int main(void) {{\n{calls}\nreturn 0;\n}}\n"


class EditsTest(unittest.TestCase):
    def setUp(self) -> None:
        # Bazel's own temporary folder is inside its execution root, which reports leave out.
        self.folder = Path(tempfile.mkdtemp(dir="/tmp"))
        self.addCleanup(shutil.rmtree, self.folder)

    def racegate(self, status: int, *arguments: str) -> None:
        done = subprocess.run(
            [RACEGATE, *arguments], cwd=self.folder, capture_output=True, text=True, check=False
        )
        source = (self.folder / "main.c").read_text()
        self.assertEqual(done.returncode, status, source + done.stdout + done.stderr)

    def gate(self, status: int, parts: dict[int, Part], rng: random.Random, *flags: str) -> None:
        (self.folder / "helpers.h").write_text("\n" * rng.randrange(4) + HELPERS)
        (self.folder / "main.c").write_text(program(parts, rng))
        self.racegate(0, "cc", rng.choice(LEVELS), "-pthread", "main.c", "-o", "program")
        self.racegate(status, "run", "--out=out", *flags, "./program")

    def failing_functions(self) -> set[str]:
        """Returns the functions in the stacks of the races that the baseline does not hide."""
        report = json.loads((self.folder / "out/report.json").read_text())
        occurrences = [each for finding in report["findings"] for each in finding["occurrences"]]
        races = [each["race"] for each in occurrences if not each.get("baselined")]
        stacks = [
            report["stacks"][r[side]["stack"]] for r in races for side in ("earlier", "later")
        ]
        return {report["frames"][i].get("function", "") for stack in stacks for i in stack}

    def check(self, seed: int) -> None:
        rng = random.Random(seed)
        shapes = dict(enumerate(rng.sample(SHAPES * 2, 2 * len(SHAPES)), 10))
        known = {number: shape(0) for number, shape in shapes.items()}
        self.gate(66, known, rng)
        self.racegate(0, "baseline", "-o", "known", "out")
        self.gate(0, known, rng, "--baseline=known")
        fewer = dict(rng.sample(sorted(known.items()), len(known) // 2))
        self.gate(0, fewer, rng, "--baseline=known")
        # The parts share no memory, so one run judges the faults of many.
        for _ in range(2):
            faulty = set(rng.sample(sorted(shapes), rng.randrange(4, 10)))
            parts = known | {number: shapes[number](rng.choice(FAULTS)) for number in faulty}
            self.gate(66, parts, rng, "--baseline=known")
            failing = {int(name[-2:]) for name in self.failing_functions() if name[-2:].isdigit()}
            self.assertEqual(failing, faulty, (self.folder / "main.c").read_text())

    def test_seeded_edits(self) -> None:
        first = int(os.environ.get("FIRST_SEED", "0"))
        for seed in range(first, first + int(os.environ.get("PROGRAMS", "5"))):
            with self.subTest(seed=seed):
                self.check(seed)


if __name__ == "__main__":
    unittest.main()
