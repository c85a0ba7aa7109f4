#!/usr/bin/env python3
"""Fingerprints, symbols and merging, on programs that racegate really builds and runs."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

RACEGATE = Path(os.environ.get("PREFIX", "tools/prefix"), "bin/racegate").absolute()

# Runs First and Second in the order that the argument says, with no edge between them.
HARNESS = """\
#include <pthread.h>
#include <sched.h>
static int turn;
static void First(), Second();
static void* Late(void* work) {
  while (!__atomic_load_n(&turn, __ATOMIC_RELAXED)) sched_yield();
  reinterpret_cast<void (*)()>(work)();
  return nullptr;
}
static void Both(bool swap) {
  pthread_t thread;
  pthread_create(&thread, nullptr, Late, reinterpret_cast<void*>(swap ? First : Second));
  swap ? Second() : First();
  __atomic_store_n(&turn, 1, __ATOMIC_RELAXED);
  pthread_join(thread, nullptr);
}
"""
MAIN = "int main(int argc, char**) { Both(argc > 1); }\n"

# Five pairs of statements, among whose statements some have the same text.
RACES = """\
int cells[2], total, row[64];
long wide;
template <typename T>
struct Box {
  static void Put(T& cell) { cell = 1; }
};
static void First() {
  int* volatile cursor = cells;
  *cursor = 1;
  cursor = cells + 1;
  *cursor = 1;
  [] {
    ++total;
  }();
  Box<long>::Put(wide);
  for (int i = 0; i < 33; ++i) row[i] = i;
}
static void Second() {
  for (int& cell : cells) cell = 2;
  [] {
    ++total;
  }();
  Box<long>::Put(wide);
  for (int i = 32; i < 64; ++i)
    row[i] = -i;
}
"""
ONE_RACE = "int value;\nstatic void First() { value = 1; }\nstatic void Second() { value = 2; }\n"

# Two kernels that store through one wrapper. The second overruns if OVERRUN is 1.
WRAPPED = """\
int pooled[8], clamped[8];
inline void Store(int* cell) { *cell = 1; }
static void Pool(int begin, int end) { while (begin < end) Store(pooled + begin++); }
static void Clamp(int begin, int end) { while (begin < end) Store(clamped + begin++); }
static void First() { Pool(0, 5), Clamp(0, 4 + OVERRUN); }
static void Second() { Pool(4, 8), Clamp(4, 8); }
"""

# 4,096 pairs of stacks that lead to one statement. The last also passes through Rare.
FLOOD = """\
char cells[4096];
template <int kBits>
__attribute__((noinline)) void Branch(int index) {
  if constexpr (kBits == 0) {
    cells[index] = 1;
  } else if (index >> (kBits - 1) & 1) {
    Branch<kBits - 1>(index);
  } else {
    Branch<kBits - 1>(index);
  }
}
static void Common() { for (int i = 0; i < 4095; ++i) Branch<12>(i); }
static void Rare() { Branch<12>(4095); }
static void First() { Common(), Rare(); }
static void Second() { Common(), Rare(); }
"""


class RealBinariesTest(unittest.TestCase):
    def setUp(self):
        # Bazel's own temporary folder is inside its execution root, which reports leave out.
        self.folder = Path(tempfile.mkdtemp(dir="/tmp"))
        self.addCleanup(shutil.rmtree, self.folder)

    def call(self, *command, status=0, **options):
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, check=False, **options
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def build(self, text, *flags, checkout="a"):
        source = self.folder / checkout / "src/program.cc"
        source.parent.mkdir(parents=True, exist_ok=True)
        (self.folder / checkout / "Makefile").touch()
        source.write_text(text)
        program = self.folder / checkout / "program"
        self.call(RACEGATE, "c++", "-pthread", *flags, source, "-o", program)
        return program

    def gate(self, *command, status=66, out="out"):
        return self.call(RACEGATE, "run", "--out", out, "--", *command, status=status)

    def findings(self):
        return json.loads((self.folder / "out/report.json").read_text())["findings"]

    def fingerprints(self, *command):
        self.gate(*command)
        return {each["pair"] for finding in self.findings() for each in finding["occurrences"]}

    def test_fingerprints_survive_and_differ(self):
        program = self.build(HARNESS + RACES + MAIN, "-O0", "-g")
        expected = self.fingerprints(program)
        self.assertEqual(len(expected), 5)
        self.assertEqual(self.fingerprints(program, "swap"), expected)

        more = "int other;\nstatic void First() {\n  // New.\n  [] { ++other; }();\n"
        moved = "\n\n" + HARNESS + RACES.replace("static void First() {\n", more) + MAIN
        program = self.build(moved.replace("\n", "\r\n"), "-O3", checkout="b/é x")
        self.assertEqual(self.fingerprints(program), expected)
        self.assertEqual(self.fingerprints(program, "swap"), expected)

    def test_fingerprints_on_a_machine_without_the_sources(self):
        def without_source(text, *flags):
            program = self.build(HARNESS + text + MAIN, *flags)
            (self.folder / "a/src/program.cc").unlink()
            return self.fingerprints(program)

        expected = self.fingerprints(self.build(HARNESS + RACES + MAIN, "-O1"))
        self.assertEqual(without_source(RACES, "-O1", "-gdwarf-5", "-gembed-source"), expected)
        by_lines = without_source(RACES, "-O0")
        self.assertEqual(len(by_lines), 5)
        self.assertEqual(without_source("\n\n" + RACES, "-O3"), by_lines)

    def test_a_baseline_does_not_hide_another_caller_of_a_wrapper(self):
        self.gate(self.build(HARNESS + WRAPPED + MAIN, "-O0", "-DOVERRUN=0"))
        self.call(RACEGATE, "baseline", "-o", "known", "out")
        (self.folder / "suggested").write_text(self.findings()[0]["suppression"])
        for overrun, status in [(0, 0), (1, 66)]:
            program = self.build(HARNESS + WRAPPED + MAIN, "-O2", f"-DOVERRUN={overrun}")
            for option in ["--baseline=known", "--suppressions=suggested"]:
                text = self.call(RACEGATE, "run", option, program, "swap", status=status)
                self.assertEqual("'clamped', at src/program.cc:20" in text, bool(overrun))

    def test_a_flood_of_stacks_is_stored_small_and_whole(self):
        program = self.build(HARNESS + FLOOD + MAIN, "-O0")
        self.call(RACEGATE, "run", "--every-statement", "--out", "out", program, status=66)
        self.assertLess((self.folder / "out/report.json").stat().st_size, 1_000_000)
        self.call(RACEGATE, "report", "--format=json", "-o", "all.json", "out", status=66)
        (finding,) = json.loads((self.folder / "all.json").read_text())["findings"]
        self.assertEqual((finding["count"], len(finding["occurrences"])), (4096, 4096))
        for entries, status in [("race:Common", 66), ("race:Common\nrace:Rare", 0)]:
            (self.folder / "known").write_text(entries)
            text = self.call(RACEGATE, "report", "--suppressions=known", "out", status=status)
            self.assertEqual("Rare()" in text, status == 66)

    def test_a_flood_of_findings_reaches_the_baseline_but_not_the_log(self):
        stores = "".join(f"  cell{i} = 1;\n" for i in range(1500))
        cells = ", ".join(f"cell{i}" for i in range(1500))
        text = f"volatile char {cells};\nstatic void First() {{\n{stores}}}\n"
        program = self.build(HARNESS + text + "static void Second() { First(); }\n" + MAIN, "-O0")
        self.assertEqual(self.gate(program).count("fingerprint:"), 50)
        self.assertEqual(len(self.findings()), 1000)
        self.assertEqual(
            self.call(RACEGATE, "report", "out", status=66).count("fingerprint:"), 1000
        )
        self.call(RACEGATE, "baseline", "-o", "known", "out")
        lines = (self.folder / "known").read_text().splitlines(keepends=True)
        self.assertIn(
            "1500 in the baseline", self.call(RACEGATE, "run", "--baseline=known", program)
        )
        (self.folder / "known").write_text("".join(line for line in lines if "l1499" not in line))
        text = self.call(RACEGATE, "report", "--baseline=known", "out", status=66)
        self.assertIn("| cell1499 = 1;", text)

    def test_results_need_no_binary_or_source(self):
        self.gate(self.build(HARNESS + ONE_RACE + MAIN, "-O2"))
        shutil.rmtree(self.folder / "a")
        text = self.call(RACEGATE, "report", "out", status=66)
        self.assertIn("First()  src/program.cc:18", text)
        self.assertIn("| static void Second() { value = 2; }", text)
        self.assertIn("global 'value' (4 bytes)", text)
        self.assertNotIn("racegate::", text)

    def test_split_stripped_and_rebuilt_binaries(self):
        program = self.build(HARNESS + ONE_RACE + MAIN, "-O2", "-g")
        expected = self.fingerprints(program)
        self.call("objcopy", "--only-keep-debug", program, "a/program.debug")
        self.call("objcopy", "--strip-all", "--add-gnu-debuglink=a/program.debug", program)
        # The global has lost its name, and its race is still known.
        self.call(RACEGATE, "baseline", "-o", "known", "out")
        self.call(RACEGATE, "run", "--baseline=known", program)
        (self.folder / "a/program.debug").unlink()
        self.assertRegex(self.gate(program), r"#0 \?  program\+0x[0-9a-f]+")

        program = self.build(HARNESS + ONE_RACE + MAIN, "-O2", "-g", "-gsplit-dwarf")
        self.assertEqual(self.fingerprints(program), expected)
        (self.folder / "raw").mkdir()
        self.call(program, env={**os.environ, "RACEGATE_RECORDS": str(self.folder / "raw")})
        self.assertIn("program.cc:18", self.call(RACEGATE, "report", "raw", status=66))
        self.build("\n" + HARNESS + ONE_RACE + MAIN, "-O0")
        text = self.call(RACEGATE, "report", "raw", status=66)
        self.assertIn("program was rebuilt or removed", text)
        self.assertNotIn("program.cc", text)

    def test_the_rerun_line_runs_the_test_that_a_stack_shows(self):
        test = """\
#define TEST(suite, name) struct suite##_##name##_Test { void TestBody(); }; \\
  void suite##_##name##_Test::TestBody()
TEST(My_Pool, Runs) { Both(false); }
int main() { My_Pool_Runs_Test().TestBody(); }
"""
        self.gate(self.build(HARNESS + ONE_RACE + test, "-O2", checkout="it's here"))
        (finding,) = self.findings()
        self.assertEqual(finding["tests"], ["My_Pool.Runs"])
        command = shlex.split(finding["occurrences"][0]["command"])
        self.assertEqual(command[1:], ["--gtest_filter=My_Pool.Runs"])
        self.assertEqual(self.fingerprints(*command), {finding["fingerprint"]})

    def test_lock_order_is_joined_across_shards(self):
        program = self.build("""\
#include <pthread.h>
pthread_mutex_t a, b;
int runs;
int main(int argc, char**) {
  pthread_mutex_lock(argc > 1 ? &a : &b);
  pthread_mutex_lock(argc > 1 ? &b : &a);
  ++runs;
  pthread_mutex_unlock(&a);
  pthread_mutex_unlock(&b);
}
""")
        self.gate(program, status=0, out="one")
        self.gate(program, "swap", status=0, out="two")
        text = self.call(RACEGATE, "report", "one", "two")
        self.assertIn("note: lock-order inversion across tests between 'a' and 'b'", text)
        self.assertIn("program swap", text)
        self.call(RACEGATE, "report", "--strict-lock-order", "one", "two", status=66)
        self.call(RACEGATE, "report", "--strict-lock-order", "one")


if __name__ == "__main__":
    unittest.main()
