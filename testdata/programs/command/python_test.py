#!/usr/bin/env python3
"""Kernels in a library that Python loads, and calls from threads of its own."""

import sys
from pathlib import Path

import support
from support import FINDINGS, NO_VERDICT, CommandTest

KERNEL = """
void fill(float* out, int begin, int end) {
  for (int i = begin; i < end; ++i) out[i] = 1;
}
"""

# Each thread fills TILES tiles, and the last of the first thread's runs OVER too far.
TESTS = """
import ctypes, os, threading

library = ctypes.CDLL("./libfill.so")
over, tiles = int(os.environ["OVER"]), int(os.environ["TILES"])

def fill_tiles(out, first, over):
    for tile in range(first, first + tiles):
        library.fill(out, 16 * tile, 16 * (tile + 1) + over * (tile == first + tiles - 1))

def test_halves():
    out = (ctypes.c_float * (32 * tiles))()
    halves = [(out, 0, over), (out, tiles, 0)]
    threads = [threading.Thread(target=fill_tiles, args=half) for half in halves]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sum(out) == len(out)

if __name__ == "__main__":
    test_halves()
    print("filled")
"""

# As an extension module does, it touches memory before it lets go of the interpreter's lock.
EXTENSION = """
void* PyEval_SaveThread(void);
void PyEval_RestoreThread(void*);
int calls;
void fill(float* out, int begin, int end) {
  ++calls;
  void* state = PyEval_SaveThread();
  for (int i = begin; i < end; ++i) out[i] = 1;
  PyEval_RestoreThread(state);
}
"""

SCRIPT = [sys.executable, "-S", "test_fill.py"]


def shape(over, tiles=1):
    return {"OVER": str(over), "TILES": str(tiles)}


class Python(CommandTest):
    def setUp(self):
        super().setUp()
        Path("fill.c").write_text(KERNEL)
        Path("test_fill.py").write_text(TESTS)
        self.call("racegate-cc", "-O2", "-shared", "-fPIC", "fill.c", "-o", "libfill.so")

    def test_the_library_works_without_racegate_run(self):
        done = self.call(*SCRIPT, env=shape(1), says="nothing is checked in this process")
        self.assertEqual(done.stdout, "filled\n")
        self.assertEqual(done.stderr.count("racegate:"), 1)

    def test_a_plain_program_that_links_the_library_has_no_verdict_by_itself(self):
        Path("main.c").write_text("void fill(float*, int, int); int main(void) { fill(0, 0, 0); }")
        self.call("gcc", "main.c", "./libfill.so")
        self.call("./a.out", status=NO_VERDICT, says="loaded too late")
        self.gate("./a.out")

    def test_the_second_schedule_finds_an_overlap_with_any_seed(self):
        for seed in range(4):
            flags = ["--explore=2", f"--seed={seed}"]
            self.gate(*flags, *SCRIPT, env=shape(1), status=FINDINGS, says="fill.c:3")
        self.gate("--explore=12", *SCRIPT, env=shape(0))

    def test_an_extension_that_lets_go_of_the_lock_itself(self):
        module = "_fill.cpython-311-x86_64-linux-gnu.so"
        Path("fill.c").write_text(EXTENSION)
        Path("test_fill.py").write_text(TESTS.replace('CDLL("./libfill.so', f'PyDLL("./{module}'))
        self.call("racegate-cc", "-O2", "-shared", "-fPIC", "fill.c", "-o", module)
        for seed in range(4):
            flags = ["--explore=2", f"--seed={seed}"]
            self.gate(*flags, *SCRIPT, env=shape(1), status=FINDINGS, says="fill.c:8")
        self.gate("--explore=12", "--require-instrumented=_fill", *SCRIPT, env=shape(0))

    def test_a_late_call_meets_an_early_one(self):
        flags = ["--explore=200", "--halt-on-finding"]
        self.gate(*flags, *SCRIPT, env=shape(1, tiles=3), status=FINDINGS, says="fill.c:3")

    def test_pytest(self):
        pytest = ["--explore=2", "--", sys.executable, "-m", "pytest", "-q"]
        self.gate(*pytest, env=shape(0), says="1 passed")
        self.gate(*pytest, env=shape(1), status=FINDINGS, says="test_fill.py::test_halves")


support.main()
