#!/usr/bin/env python3
"""Each modelled library's scenarios on its oldest and newest release, from tools/setup."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, "testdata/harness")

from expectations import NO_VERDICT_STATUS  # noqa: E402
from gate import run_gate  # noqa: E402
from run_scenarios import unpacked  # noqa: E402

PREFIX = "tools/prefix"
FOLDER = Path("testdata/programs/versions")
ROOT = Path(unpacked("RACEGATE_RELEASES_ROOT", "releases"))


def libraries_of(release):
    return [f"-L{ROOT / release}/lib", f"-Wl,-rpath,{ROOT / release}/lib"]


def flags_for(release):
    # Later releases need a later libstdc++ than Debian's, though not its headers.
    headers = ["-w", "-isystem", f"{ROOT / release}/include"]
    return [*headers, *libraries_of(release), *libraries_of("libstdcxx-newest")]


class ReleasesTest(unittest.TestCase):
    def assert_scenarios_pass(self, source, flags, trusted=()):
        command = ["testdata/harness/run_scenarios.py", f"--prefix={PREFIX}", source]
        command += [f"--flag={flag}" for flag in ["-O1", *flags]]
        command += [f"--run-flag=--trust={library}" for library in trusted]
        ours = ("XML_OUTPUT_FILE", "TESTBRIDGE_TEST_ONLY")
        environment = {name: value for name, value in os.environ.items() if name not in ours}
        self.assertEqual(subprocess.run(command, env=environment, check=False).returncode, 0)

    def test_tbb(self):
        for release in ("tbb-oldest", "tbb-newest"):
            with self.subTest(release):
                self.assert_scenarios_pass(FOLDER / "tbb.cc", [*flags_for(release), "-ltbb"])

    def test_tbb_before_one_tbb(self):
        folder = self.enterContext(tempfile.TemporaryDirectory(dir=os.environ.get("TEST_TMPDIR")))
        build = [f"{PREFIX}/bin/racegate", "c++", "-std=c++17", "-O1", "-g", FOLDER / "loop.cc"]
        subprocess.run([*build, *flags_for("tbb-2020"), "-ltbb", f"-o{folder}/loop"], check=True)
        outcome = run_gate(PREFIX, [], [f"{folder}/loop", "clean"])
        self.assertEqual(outcome.status, NO_VERDICT_STATUS, outcome.output)
        self.assertEqual(outcome.report["findings"], [])
        self.assertIn("TBB with interface version 11102 (libtbb.so.2)", str(outcome.report["gaps"]))

    def test_abseil(self):
        parts = ["base", "raw_logging_internal", "spinlock_wait", "time"]
        for release, more in [
            ("abseil-oldest", []),
            ("abseil-newest", ["kernel_timeout_internal", "tracing_internal"]),
        ]:
            with self.subTest(release):
                links = [f"-labsl_{part}" for part in ["synchronization", *parts, *more]]
                self.assert_scenarios_pass(
                    "testdata/programs/annotations/abseil.cc",
                    [*flags_for(release), "-DNDEBUG", *links],
                    trusted=[f"libabsl_{part}" for part in [*parts, *more]],
                )

    def test_libstdcxx(self):
        (headers,) = (ROOT / "libstdcxx-newest").glob("lib/gcc/*/*/include/c++")
        flags = ["-nostdinc++", f"-isystem{headers}", f"-isystem{headers}/x86_64-conda-linux-gnu"]
        self.assert_scenarios_pass(
            FOLDER / "cxx_library.cc", [*flags, *libraries_of("libstdcxx-newest")]
        )

    def test_libcxx(self):
        flags = ["-stdlib=libc++", "-nostdinc++", f"-isystem{ROOT}/libcxx-newest/include/c++/v1"]
        self.assert_scenarios_pass(
            FOLDER / "cxx_library.cc", [*flags, "-w", *libraries_of("libcxx-newest")]
        )


if __name__ == "__main__":
    unittest.main()
