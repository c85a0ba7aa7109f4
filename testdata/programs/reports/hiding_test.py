#!/usr/bin/env python3
"""A suppressed or baselined race never hides another statement's race on the same bytes."""

import itertools
import json
import os
import platform
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

RACEGATE = Path(os.environ.get("PREFIX", "tools/prefix"), "bin/racegate").absolute()
SOURCE = Path("testdata/programs/reports/hidden_statements.cc").absolute()
SHAPES = ("scatter", "loop", "copy", "read", "mixed", "caller", "lines")
SUPPRESSED = ("--suppressions", "known.supp")
BASELINED = ("--baseline", "known.baseline")
EMULATOR = ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")

LOADER = """\
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int argc, char** argv) {
  int status = 0;
  if (fork() != 0) return wait(&status) < 0 || status != 0;
  void* entry = dlsym(dlopen("./plugin.so", RTLD_NOW), "main");
  return reinterpret_cast<int (*)(int, char**)>(entry)(argc, argv);
}
"""

# Eight statements race, on bytes whose neighbours have a long history.
CROWDED = """\
#include <atomic>
#include <thread>
struct alignas(64) Cells { int count, other[15]; } cells;
std::atomic<int> turn;
%s
void All() { %s }
int main() {
  std::thread worker([] { All(), turn.store(1, std::memory_order_relaxed); });
  while (turn.load(std::memory_order_relaxed) == 0) std::this_thread::yield();
  cells.count = -1;
  worker.join();
}
"""

# The same two stacks race on `hits`, and then on what the argument chooses.
GLOBALS = """\
#include <functional>
#include <thread>
long hits, total;
[[gnu::noinline]] void Race(long& variable) {
  const auto add = [](long& to) { ++to; };
  std::thread first(add, std::ref(variable)), second(add, std::ref(variable));
  first.join(), second.join();
}
int main(int, char** argv) {
  long* const variables[] = {&hits, *argv[1] == 'g' ? &total : *argv[1] == 'h' ? new long : &hits};
  for (volatile int i = 0; i < 2; i = i + 1) Race(*variables[i]);
}
"""


class HidingTest(unittest.TestCase):
    folder: Path

    @classmethod
    def setUpClass(cls) -> None:
        # Bazel's own temporary folder is inside its execution root, which reports leave out.
        cls.folder = Path(tempfile.mkdtemp(dir="/tmp"))
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        shutil.copy(SOURCE, cls.folder / "kernel.cc")
        cls.build("kernel.cc", "-o", "program")

    @classmethod
    def build(cls, *arguments: str) -> None:
        command = [RACEGATE, "c++", "-std=c++20", "-O2", "-g", "-pthread", *arguments]
        subprocess.run(command, cwd=cls.folder, check=True)

    def setUp(self) -> None:
        self.write("known.supp", "race:Known\n")

    def write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text)

    def racegate(self, status: int, *arguments: str) -> str:
        done = subprocess.run(
            [RACEGATE, *arguments], cwd=self.folder, capture_output=True, text=True, check=False
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return " ".join((done.stdout + done.stderr).split())

    def gate(self, status: int, options: tuple[str, ...], *command: str) -> str:
        return self.racegate(status, "run", "--out", "out", *options, "--", *command)

    def record_baseline(self, *command: str, options: tuple[str, ...] = ()) -> str:
        self.gate(66, options, *command)
        return self.racegate(0, "baseline", "-o", "known.baseline", "out")

    def assert_only_new_fails(self, options: tuple[str, ...], *command: str, side: str) -> None:
        for when in ("absent", "locked"):
            self.gate(0, options, *command, when, side)
        for when in ("before", "after"):
            self.gate(66, options, *command, when, side)
            report = json.loads((self.folder / "out/report.json").read_text())
            for finding in report["findings"]:
                names = [place["function"] for place in finding["locations"]]
                self.assertTrue(any(name.startswith("New") for name in names), names)
            self.assertFalse(report.get("gaps"))

    def test_each_shape_and_side(self) -> None:
        for shape, side in itertools.product(SHAPES, ("early", "late")):
            self.record_baseline("./program", shape, "absent", side)
            for options in (SUPPRESSED, BASELINED):
                with self.subTest(shape=shape, side=side, options=options):
                    self.assert_only_new_fails(options, "./program", shape, side=side)

    def test_a_globals_name_hides_that_global_alone(self) -> None:
        self.write("globals.cc", GLOBALS)
        self.build("globals.cc", "-o", "globals")
        self.write("known.supp", "race:^hits$\n")
        self.gate(0, SUPPRESSED, "./globals", "same")
        self.assertIn("on other memory", self.gate(66, SUPPRESSED, "./globals", "heap"))
        self.assertIn("on global 'total'", self.gate(66, SUPPRESSED, "./globals", "global"))
        self.racegate(66, "report", *SUPPRESSED, "out")
        self.write("known.supp", "race:^hits$\nrace:^total$\n")
        self.racegate(0, "report", *SUPPRESSED, "out")
        self.gate(0, SUPPRESSED, "./globals", "global")

    def test_each_way_to_name_code(self) -> None:
        for entry in ("race_top:^KnownCaller", "race:KnownCaller"):
            with self.subTest(entry):
                self.write("known.supp", entry)
                self.assert_only_new_fails(SUPPRESSED, "./program", "caller", side="early")

    def test_entries_that_hide_both_statements_leave_no_gap(self) -> None:
        for entry in ("race:^cells$", "race:Other", "race:OnEachRow", "called_from_lib:program"):
            with self.subTest(entry):
                self.write("known.supp", entry)
                self.gate(0, SUPPRESSED, "./program", "scatter", "after", "early")

    def test_a_crowded_line_gives_a_whole_baseline(self) -> None:
        fields = [f"other[{i % 15}]" for i in range(45)] + ["count"] * 8
        functions = "\n".join(
            f"[[gnu::noinline]] void Set{i}() {{ cells.{field} = {i}; }}"
            for i, field in enumerate(fields)
        )
        calls = " ".join(f"Set{i}();" for i in range(len(fields)))
        self.write("crowded.cc", CROWDED % (functions, calls))
        self.build("crowded.cc", "-o", "crowded")
        self.assertNotIn("--every-statement", self.record_baseline("./crowded"))
        self.assertEqual((self.folder / "known.baseline").read_text().count(" race "), 8)
        self.gate(0, BASELINED, "./crowded")

    def test_a_library_that_a_child_loads(self) -> None:
        self.write("loader.cc", LOADER)
        self.build("kernel.cc", "-shared", "-fPIC", "-o", "plugin.so")
        self.build("loader.cc", "-o", "loader")
        self.assert_only_new_fails(SUPPRESSED, "env", "-i", "./loader", "scatter", side="early")

    @unittest.skipIf(platform.machine() == "aarch64", "needs no emulator")
    def test_under_the_emulator(self) -> None:
        self.build("--target=aarch64-linux-gnu", "kernel.cc", "-o", "guest")
        self.record_baseline(*EMULATOR, "./guest", "scatter", "absent", "early")
        self.assert_only_new_fails(BASELINED, *EMULATOR, "./guest", "scatter", side="early")

    def test_hiding_after_the_run_gives_no_verdict(self) -> None:
        advice = self.record_baseline("./program", "scatter", "after", "early")
        self.assertIn("--every-statement", advice)
        for options in (SUPPRESSED, BASELINED):
            self.assertIn("may hide others", self.racegate(67, "report", *options, "out"))

    def test_a_verdict_of_the_run_stands_in_its_report(self) -> None:
        self.gate(0, SUPPRESSED, "./program", "scatter", "absent", "early")
        self.racegate(0, "report", "out")
        self.racegate(0, "report", *SUPPRESSED, "out")

    def test_every_statement_makes_a_whole_baseline(self) -> None:
        command = ("./program", "scatter", "after", "early")
        self.assertIn("--explore", self.record_baseline(*command, options=("--every-statement",)))
        self.racegate(66, "run", "--explore=4", "--out", "explored", "--", *command)
        self.assertEqual(self.racegate(0, "baseline", "-o", "both.baseline", "out", "explored"), "")
        self.racegate(0, "report", *BASELINED, "out")
        self.racegate(66, "report", *SUPPRESSED, "out")
        self.gate(0, BASELINED, *command)

    def test_a_baseline_whose_descriptions_were_edited(self) -> None:
        self.record_baseline("./program", "scatter", "absent", "early")
        text = (self.folder / "known.baseline").read_text()
        self.write("known.baseline", re.sub(" race .* keys=", " keys=", text))
        self.assert_only_new_fails(BASELINED, "./program", "scatter", side="early")
        self.write("known.baseline", re.sub(" keys=.*", "", text))
        self.gate(66, BASELINED, "./program", "scatter", "absent", "early")

    def test_a_baseline_of_version_1_finds_its_statements_by_their_text(self) -> None:
        self.record_baseline("./program", "scatter", "absent", "early")
        report = json.loads((self.folder / "out/report.json").read_text())
        fingerprint = report["findings"][0]["occurrences"][0]["version1_fingerprint"]
        line = f"{fingerprint} race kernel.cc: row[1]+=1; | kernel.cc: cells[kRows / 2][1] = 2;"
        for text in (line, fingerprint):
            self.write("known.baseline", text)
            self.assert_only_new_fails(BASELINED, "./program", "scatter", side="early")
        self.write("known.baseline", line.replace("kernel.cc", "elsewhere.cc"))
        self.gate(67, BASELINED, "./program", "scatter", "after", "early")
        self.gate(66, (*BASELINED, "--every-statement"), "./program", "scatter", "after", "early")

    def test_a_suppressed_read_stands_in_for_no_other(self) -> None:
        self.write("known.supp", "read:Known\n")
        self.assert_only_new_fails(SUPPRESSED, "./program", "read", side="early")
        self.gate(66, SUPPRESSED, "./program", "scatter", "absent", "early")


if __name__ == "__main__":
    unittest.main()
