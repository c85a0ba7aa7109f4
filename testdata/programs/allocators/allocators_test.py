#!/usr/bin/env python3
"""Runs the scenarios of program.cc with each kind of allocator."""

import platform
import subprocess
import sys
import tempfile
import unittest

HERE = "testdata/programs/allocators"
PREFIX = "tools/prefix"
HOME_MADE = f"{HERE}/home_made.cc"
OPERATORS = "-DONLY_OPERATORS"
# Nothing sees inside an allocator that is not instrumented.
PREBUILT = "^(?!race_inside)"


class AllocatorsTest(unittest.TestCase):
    def check(self, *flags: str, only: str = "", arch: str = platform.machine()) -> None:
        command = [sys.executable, "-B", "testdata/harness/run_scenarios.py", f"{HERE}/program.cc"]
        command += [f"--prefix={PREFIX}", f"--filter={only}", f"--arch={arch}"]
        done = subprocess.run([*command, *(f"--flag={flag}" for flag in flags)], check=False)
        self.assertEqual(done.returncode, 0)

    def build(self, name: str, *command: str) -> str:
        output = f"{self.enterContext(tempfile.TemporaryDirectory())}/{name}"
        flags = ["-std=c++20", "-g", "-fPIC", HOME_MADE, "-o", output]
        subprocess.run([*command, *flags], check=True)
        return output

    def check_library(self, *command: str, only: str = "") -> None:
        library = self.build("libheap.so", *command, "-O2", "-shared")
        self.check("-Wl,--no-as-needed", library, only=only)

    def test_static_jemalloc(self):
        self.check("-Wl,--whole-archive,-l:libjemalloc_pic.a,--no-whole-archive", only=PREBUILT)

    def test_static_tcmalloc(self):
        self.check("-Wl,-u,tc_malloc", "-l:libtcmalloc_minimal.a", only=PREBUILT)

    def test_shared_jemalloc(self):
        self.check("-Wl,--no-as-needed", "-ljemalloc", only=PREBUILT)

    def test_shared_tcmalloc(self):
        self.check("-Wl,--no-as-needed", "-ltcmalloc_minimal", only=PREBUILT)

    def test_shared_mimalloc(self):
        # Built as C, it aborts where operator new should throw.
        self.check("-Wl,--no-as-needed", "-lmimalloc", only=f"{PREBUILT}(?!.*bad_alloc)")

    def test_instrumented_malloc(self):
        self.check(HOME_MADE)

    def test_instrumented_operators(self):
        self.check(HOME_MADE, OPERATORS, "-O0", "-fno-pie", "-no-pie")

    def test_instrumented_shared_malloc(self):
        self.check_library(f"{PREFIX}/bin/racegate", "c++")

    def test_prebuilt_malloc(self):
        self.check(self.build("heap.o", "g++", "-O2", "-c"), only=PREBUILT)

    def test_prebuilt_shared_malloc(self):
        self.check_library("g++", only=PREBUILT)

    def test_prebuilt_shared_operators(self):
        self.check_library("g++", OPERATORS, only=PREBUILT)

    def test_prebuilt_operators_on_arm(self):
        heap = self.build("heap.o", "aarch64-linux-gnu-g++", OPERATORS, "-O2", "-c")
        self.check(heap, only=PREBUILT, arch="aarch64")

    def test_instrumented_malloc_on_arm(self):
        self.check(HOME_MADE, arch="aarch64")


if __name__ == "__main__":
    unittest.main()
