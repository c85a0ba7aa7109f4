#!/usr/bin/env python3
"""What a baseline takes for the same race, and what for a new one."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

RACEGATE = Path(os.environ.get("PREFIX", "tools/prefix"), "bin/racegate").absolute()
CALLERS = Path("testdata/programs/reports/callers.cc").absolute()

# Runs First and Second with the program's number of arguments, unordered.
BOTH = """\
#include <pthread.h>
static void* Start(void* argc) { return First((long)argc), argc; }
int main(int argc, char** argv) {
  pthread_t thread;
  pthread_create(&thread, 0, Start, (void*)(long)argc);
  Second(argc);
  return pthread_join(thread, 0);
}
"""

# An argument adds a statement that the baseline's run never reached.
COPY = """\
#include <string.h>
struct { volatile long a, b, c, d, e, f; } state;
char copy[sizeof state];
static void Rare(void) { state.f = 1; }
void First(int argc) {
  state.a = 1;
  state.b = 1;
  state.c = 1;
  state.d = 1;
  if (argc > 1) Rare();
}
void Second(int argc) { memcpy(copy, &state, sizeof state); }
"""

# Two workers run the same statements. With no argument each leaves one out, so neither Add0
# nor Add5 meets itself.
TANGLE = (
    "volatile int sum;\n"
    + "".join(f"static void Add{i}(void) {{ sum = {i}; }}\n" for i in range(7))
    + """\
static void Work(int skipped, int argc) {
  void (*const adds[])(void) = {Add0, Add1, Add2, Add3, Add4, Add5, Add6};
  for (int i = 0; i < (argc > 2 ? 7 : 6); ++i) {
    if (i != skipped || argc > 1) adds[i]();
  }
}
void (*volatile task)(int, int) = Work;
void First(int argc) { task(0, argc); }
void Second(int argc) { task(5, argc); }
"""
)

FIELDS = """\
struct { volatile int a, b; } state;
void First(int argc) {
  state.a = 1;
  if (argc > 1) state.b = 1;
}
void Second(int argc) { First(argc); }
"""


class BaselineTest(unittest.TestCase):
    def setUp(self) -> None:
        # Bazel's own temporary folder is inside its execution root, which reports leave out.
        self.folder = Path(tempfile.mkdtemp(dir="/tmp"))
        self.addCleanup(shutil.rmtree, self.folder)

    def racegate(self, status: int, *arguments: str) -> str:
        done = subprocess.run(
            [RACEGATE, *arguments], cwd=self.folder, capture_output=True, text=True, check=False
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def build(self, text: str) -> None:
        (self.folder / "main.c").write_text(text + BOTH)
        self.racegate(0, "cc", "-O1", "-pthread", "main.c", "-o", "program")

    def record(self, *arguments: str) -> None:
        self.racegate(66, "run", "--out=out", "./program", *arguments)
        self.racegate(0, "baseline", "-o", "known", "out")

    def gate(self, status: int, *arguments: str) -> str:
        return self.racegate(status, "run", "--baseline=known", "./program", *arguments)

    def test_callers_kernels_and_buffers_count_and_the_schedule_does_not(self) -> None:
        shutil.copy(CALLERS, self.folder)
        self.racegate(0, "c++", "-O1", "-pthread", "callers.cc", "-o", "program")
        for recorded, other in (("workers", "helping"), ("helping", "workers")):
            self.record("pad", "a", recorded)
            self.assertNotIn("gone from", self.gate(0, "pad", "a", other))
        self.gate(66, "pool", "a", "workers")
        self.gate(66, "pad", "b", "workers")
        self.assertIn("Pool::Run", self.gate(66, "other-caller", "a", "workers"))
        self.assertIn("kernel 'extra'", self.gate(66, "pad", "a", "workers", "extra"))

    def test_a_wide_access_covers_only_code_that_was_there(self) -> None:
        self.build(COPY)
        self.record()
        self.gate(0, "rare")
        self.build(COPY.replace("state.f = 1;", "state.e = 1;"))
        self.gate(0)
        self.assertIn("state.e = 1;", self.gate(66, "rare"))

    def test_any_two_of_a_tangle_are_known(self) -> None:
        self.build(TANGLE)
        self.record()
        self.gate(0, "more")
        self.assertIn("Add6", self.gate(66, "more", "new"))

    def test_other_bytes_in_the_same_functions_are_new(self) -> None:
        self.build(FIELDS)
        self.record()
        self.assertIn("state.b = 1;", self.gate(66, "new"))


if __name__ == "__main__":
    unittest.main()
