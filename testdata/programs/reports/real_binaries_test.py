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

# Five races, among whose statements some have the same text.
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
        return {finding["fingerprint"] for finding in self.findings()}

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
        self.assertEqual(self.fingerprints(program), expected)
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
