#!/usr/bin/env python3
"""The ways in which a program and its libraries come to meet the runtime."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, "testdata/harness")

from expectations import FINDINGS_STATUS, marked_lines  # noqa: E402
from gate import run_gate  # noqa: E402
from run_scenarios import unpacked  # noqa: E402

PREFIX = "tools/prefix"
FOLDER = Path("testdata/programs/annotations/loading")
NOTIFIED = FOLDER / "notified.c"
INTEL = unpacked("RACEGATE_ITTAPI_ROOT", "ittapi")
OWN_HEADERS = [f"-I{PREFIX}/include", f"-I{PREFIX}/include/racegate/itt"]
RACEGATE_CC = [f"{PREFIX}/bin/racegate", "cc"]


class LoadingTest(unittest.TestCase):
    def build(self, *command):
        folder = self.enterContext(tempfile.TemporaryDirectory(dir=os.environ.get("TEST_TMPDIR")))
        output = f"{folder}/program"
        subprocess.run([*command, "-O2", "-g", "-pthread", "-o", output], check=True)
        return output

    def assert_gated(self, source, *command):
        clean = run_gate(PREFIX, [], [*command, "clean"])
        self.assertEqual(clean.status, 0, clean.output)
        racy = run_gate(PREFIX, [], [*command, "racy"])
        self.assertEqual(racy.status, FINDINGS_STATUS, racy.output)
        self.assertLessEqual(set(marked_lines(source)), racy.racing_lines(), racy.output)

    def assert_reports_by_itself(self, program):
        subprocess.run([program, "clean"], check=True)
        racy = subprocess.run([program, "racy"], capture_output=True, text=True, check=False)
        self.assertEqual(racy.returncode, FINDINGS_STATUS, racy.stderr)
        # There is no report.json, but the headline has the places of the two accesses.
        for line in marked_lines(NOTIFIED):
            self.assertRegex(racy.stderr, rf"racegate: data race.*{line}\b")

    def test_own_headers_in_a_normal_build(self):
        strict = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
        program = self.build("gcc", *strict, "-fno-pic", "-no-pie", *OWN_HEADERS, NOTIFIED)
        subprocess.run([program, "racy"], check=True)
        self.assert_gated(NOTIFIED, program)

    def test_own_headers_switched_off(self):
        program = self.build("gcc", "-DINTEL_NO_ITTNOTIFY_API", *OWN_HEADERS, NOTIFIED)
        self.assertNotIn(b"dlsym", Path(program).read_bytes())

    def test_own_headers_in_an_instrumented_build(self):
        self.assert_reports_by_itself(self.build(*RACEGATE_CC, NOTIFIED))

    def test_intel_header_without_its_library(self):
        self.assert_reports_by_itself(self.build(*RACEGATE_CC, f"-I{INTEL}/include", NOTIFIED))

    def test_intel_library_in_an_instrumented_build(self):
        archive = ["-Wl,--whole-archive", f"{INTEL}/lib/libittnotify.a", "-Wl,--no-whole-archive"]
        program = self.build(*RACEGATE_CC, f"-I{INTEL}/include", NOTIFIED, *archive)
        self.assert_reports_by_itself(program)
        self.assert_gated(NOTIFIED, program)

    def test_functions_of_the_static_library(self):
        for headers in [], [f"-I{INTEL}/include"]:
            program = self.build(*RACEGATE_CC, "-w", *headers, FOLDER / "collection.c")
            subprocess.run([program], check=True)

    def test_tbb_loaded_privately(self):
        source = FOLDER / "plugin.cc"
        libraries = ["-Wl,--as-needed", "-ltbb", "-ltbbmalloc"]
        plugin = self.build(RACEGATE_CC[0], "c++", "-shared", "-fPIC", source, *libraries)
        self.assert_gated(source, self.build("gcc", FOLDER / "host.c"), plugin)


if __name__ == "__main__":
    unittest.main()
