#!/usr/bin/env python3
"""The verdict is the same wherever a program starts, and never a pass when resources run out."""

import platform
import shutil
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, "testdata/harness")

from expectations import FINDINGS_STATUS, NO_VERDICT_STATUS, marked_lines  # noqa: E402
from gate import run_gate  # noqa: E402

PREFIX = str(Path("tools/prefix").absolute())
SOURCES = Path("testdata/programs/stress/surroundings")


class SurroundingsTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="año 測試 ")))
        cls.program = str(cls.folder / "the program")
        cls.library = str(cls.folder / "library.so")
        for command in (
            ["c++", "-std=c++20", "-I.", SOURCES / "program.cc", "-o", cls.program],
            ["cc", "-shared", "-fPIC", SOURCES / "library.c", "-o", cls.library],
        ):
            subprocess.run([f"{PREFIX}/bin/racegate", *command, "-O1", "-g"], check=True)

    def assert_gated(
        self, *before, program=None, scenario="heap", source="program.cc", module=None
    ):
        command = [*before, program or self.program, scenario]
        clean = run_gate(PREFIX, [], [*command, "clean"])
        self.assertEqual(clean.status, 0, clean.output)
        racy = run_gate(PREFIX, [], [*command, "racy"])
        self.assertEqual(racy.status, FINDINGS_STATUS, racy.output)
        if module:
            self.assertIn(f"{module}+0x", racy.output)
        else:
            self.assertIn(marked_lines(SOURCES / source)[0], racy.racing_lines(), racy.output)
        self.assertNotIn("ld.so", racy.output)

    def in_shell(self, script):
        self.assert_gated("sh", "-c", f'{script} && exec "$@"', "sh")

    def test_without_address_randomization(self):
        setarch = ["setarch", platform.machine(), "--addr-no-randomize"]
        if subprocess.run([*setarch, "true"], check=False).returncode != 0:
            self.skipTest("this sandbox forbids it")
        self.assert_gated(*setarch)

    def test_limited_address_space(self):
        self.in_shell("ulimit -v 4000000")

    def test_read_only_working_folder(self):
        self.in_shell("cd /proc")

    def test_other_allocators(self):
        for allocator in ("libjemalloc.so.2", "libtbbmalloc_proxy.so.2"):
            with self.subTest(allocator):
                self.assert_gated("env", f"LD_PRELOAD={allocator}")

    def test_unloaded_library(self):
        self.assert_gated(
            "env", f"LIBRARY={self.library}", scenario="unloaded_library", source="library.c"
        )

    def test_stripped_and_split_debug_information(self):
        stripped = shutil.copy(self.program, self.folder / "stripped")
        subprocess.run(["objcopy", "--strip-all", stripped], check=True)
        self.assert_gated(program=stripped, module="stripped")
        debug = self.folder / "stripped.debug"
        subprocess.run(["objcopy", "--only-keep-debug", self.program, debug], check=True)
        subprocess.run(["objcopy", f"--add-gnu-debuglink={debug}", stripped], check=True)
        self.assert_gated(program=stripped)

    def test_plugins_with_cpp_libraries_of_their_own(self):
        plugins = []
        for flag in ("-static-libstdc++", "-stdlib=libstdc++", "-stdlib=libc++"):
            plugins.append(str(self.folder / f"plugin{len(plugins)}.so"))
            build = ["clang++-19", flag, "-O2", "-shared", "-fPIC", SOURCES / "plugin.cc"]
            subprocess.run([*build, "-o", plugins[-1]], check=True)
        host = (
            "import ctypes, sys\n"
            "for each in map(ctypes.CDLL, sys.argv[1:]):\n"
            "    each.Swallow()\n"
            "    print('handling', each.IsHandling())"
        )
        outcome = run_gate(PREFIX, [], ["/usr/bin/python3", "-c", host, *plugins])
        self.assertEqual(outcome.output.count("handling 0"), len(plugins), outcome.output)

    def test_two_runs_at_once(self):
        def status(twin):
            return run_gate(PREFIX, [], [self.program, "heap", twin]).status

        with ThreadPoolExecutor() as pool:
            self.assertEqual(list(pool.map(status, ["racy", "clean"])), [FINDINGS_STATUS, 0])

    def test_run_inside_a_run(self):
        inner = ["sh", "-c", '"$@"; echo "inner: $?"', "sh", f"{PREFIX}/bin/racegate", "run", "--"]
        outer = run_gate(PREFIX, [], [*inner, self.program, "heap", "racy"])
        self.assertIn(f"inner: {FINDINGS_STATUS}", outer.output)
        self.assertEqual(outer.status, NO_VERDICT_STATUS, outer.output)

    def test_exhausted_resources(self):
        for scenario, cause in (("exhausts_memory", "memory"), ("cannot_write", "too large")):
            with self.subTest(scenario):
                outcome = run_gate(PREFIX, [], [self.program, scenario, "racy"])
                self.assertEqual(outcome.status, NO_VERDICT_STATUS, outcome.output)
                self.assertIn(cause, outcome.output)


if __name__ == "__main__":
    unittest.main()
