#!/usr/bin/env python3
"""A model fits its library however that is linked, or else the run has no verdict."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, "testdata/harness")

from expectations import FINDINGS_STATUS, NO_VERDICT_STATUS, marked_lines  # noqa: E402
from gate import run_gate  # noqa: E402

PREFIX = "tools/prefix"
FOLDER = Path("testdata/programs/versions")
RACEGATE_CXX = [f"{PREFIX}/bin/racegate", "c++"]
PLAIN_CXX = ["g++", f"-I{PREFIX}/include/racegate/itt"]

COUNTING_PLUGIN = """
#include <tbb/parallel_for.h>
static int calls;
extern "C" int Count() {
  tbb::parallel_for(0, 8, [](int) {});
  return ++calls;
}
"""
RELOADING_HOST = """
#include <dlfcn.h>
int main(int, char** argv) {
  for (int i = 0; i < 2; ++i) {
    void* plugin = dlopen(argv[1], RTLD_NOW);
    if (reinterpret_cast<int (*)()>(dlsym(plugin, "Count"))() != 1) return 1;
    dlclose(plugin);
  }
}
"""


class FitTest(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(
            tempfile.TemporaryDirectory(dir=os.environ.get("TEST_TMPDIR"))
        )

    def build(self, name, *command):
        output = f"{self.folder}/{name}"
        subprocess.run([*command, "-std=c++20", "-O1", "-g", "-pthread", "-o", output], check=True)
        return output

    def assert_misfit(self, command, *texts):
        outcome = run_gate(PREFIX, [], command)
        self.assertEqual(outcome.status, NO_VERDICT_STATUS, outcome.output)
        self.assertEqual(outcome.report["findings"], [])
        for text in texts:
            self.assertIn(text, str(outcome.report["gaps"]))

    def build_caller(self, library, function, version=""):
        """Returns a racy program that calls this function of a library with this name."""
        source = [FOLDER / "later_library.cc", f'-DFUNCTION="{function}"']
        script = Path(self.folder, "versions")
        script.write_text(f"{version} {{ global: *; }};")
        shared = ["-shared", "-fPIC", f"-Wl,--version-script={script}"]
        path = self.build(library, "gcc", *source, *shared)
        return [self.build("program", *RACEGATE_CXX, *source, "-DPROGRAM", path)]

    def test_new_functions(self):
        for library, function, version, name in [
            ("libtbb.so.12.99", "_ZN3tbb6detail2r18hand_offEv", "", "oneTBB (libtbb.so.12.99)"),
            ("libtbb.so.13", "_ZN3tbb6detail2r25spawnEv", "", "oneTBB (libtbb.so.13)"),
            ("libabsl_synchronization.so", "_ZN4absl5lts_95Mutex4spinEv", "", "Abseil lts_9"),
            ("libstdc++.so.6.0.99", "_ZSt3newv", "GLIBCXX_3.4.99", "libstdc++ GLIBCXX_3.4.99"),
            ("libstdc++.so.6.0.99", "_ZNSt8__detail10__wait_anyEv", "", "libstdc++"),
            ("libc++.so.1.9", "_ZNSt3__115__rcu_synchronizeEv", "", "libc++ (libc++.so.1.9)"),
            ("libc++.so.2", "_ZNSt3__25mutex4lockEv", "", "another ABI"),
        ]:
            with self.subTest(function):
                self.assert_misfit(self.build_caller(library, function, version), name, function)

    def test_functions_that_are_known(self):
        for library, function, version in [
            ("libtbb.so.12.99", "_ZN3tbb6detail2r115cache_line_sizeEv", ""),
            ("libabsl_synchronization.so", "_ZN4absl7CondVar6SignalEv", ""),
            ("libstdc++.so.6.0.99", "_ZSt3oldv", "GLIBCXX_3.4.36"),
            ("libc++.so.1.9", "_ZNSt3__112__next_primeEv", ""),
        ]:
            with self.subTest(function):
                outcome = run_gate(PREFIX, [], self.build_caller(library, function, version))
                self.assertEqual(outcome.status, FINDINGS_STATUS, outcome.output)
                self.assertEqual(outcome.report["gaps"], [])

    def test_static_tbb(self):
        loop = self.build("loop.o", *RACEGATE_CXX, "-c", FOLDER / "loop.cc")
        for name, compiler in [("instrumented", RACEGATE_CXX), ("prebuilt", PLAIN_CXX)]:
            with self.subTest(name):
                library = self.build("small_tbb.o", *compiler, "-c", FOLDER / "small_tbb.cc")
                archive = f"{self.folder}/libtbb.a"
                subprocess.run(["ar", "rcs", archive, library], check=True)
                program = self.build("program", *RACEGATE_CXX, loop, archive)
                clean = run_gate(PREFIX, [], [program, "clean"])
                self.assertEqual(clean.status, 0, clean.output)
                racy = run_gate(PREFIX, [], [program, "racy"])
                self.assertEqual(racy.status, FINDINGS_STATUS, racy.output)
                self.assertLessEqual(set(marked_lines(FOLDER / "loop.cc")), racy.racing_lines())
                subprocess.run(["strip", program], check=True)
                self.assert_misfit([program, "racy"], "oneTBB", "do not strip")

    def write(self, name, text):
        path = Path(self.folder, name)
        path.write_text(text)
        return path

    def test_abseil_that_is_in_use_before_anything_is_checked(self):
        source = self.write("touch.cc", 'int count; extern "C" void Touch() { ++count; }')
        plugin = self.build("touch.so", *RACEGATE_CXX, "-shared", "-fPIC", source)
        host = self.build("host", "g++", FOLDER / "waiting_host.cc", "-labsl_synchronization")
        for twin, status in [("clean", 0), ("racy", FINDINGS_STATUS)]:
            outcome = run_gate(PREFIX, [], [host, twin, plugin])
            self.assertEqual(outcome.status, status, outcome.output)

    def test_plugin_on_tbb_is_unloaded(self):
        source = self.write("counting.cc", COUNTING_PLUGIN)
        flags = ["-shared", "-fPIC", source, "-ltbb"]
        plugin = self.build("counting.so", *RACEGATE_CXX, *flags)
        host = self.build("host", "g++", self.write("host.cc", RELOADING_HOST))
        outcome = run_gate(PREFIX, [], [host, plugin])
        self.assertEqual(outcome.status, 0, outcome.output)

    def test_static_tbb_in_plugins(self):
        sources = [FOLDER / "loop.cc", FOLDER / "small_tbb.cc"]
        plugin = self.build("first.so", *RACEGATE_CXX, "-shared", "-fPIC", *sources)
        host = self.build("host", "g++", FOLDER / "host.cc")
        for twin, status in [("clean", 0), ("racy", FINDINGS_STATUS)]:
            outcome = run_gate(PREFIX, [], [host, twin, plugin])
            self.assertEqual(outcome.status, status, outcome.output)
        second = shutil.copy(plugin, f"{self.folder}/second.so")
        self.assert_misfit([host, "clean", plugin, second], "oneTBB", "second.so")


if __name__ == "__main__":
    unittest.main()
