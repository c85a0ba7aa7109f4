#!/usr/bin/env python3
"""Over-reads and volatile flags that a project declares, on x86-64 and AArch64."""

import json
import os
import platform
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

RACEGATE = Path(os.environ.get("PREFIX", "tools/prefix"), "bin/racegate").absolute()
ARM = "aarch64"

# Two workers double seven floats each, and the last load of each takes an eighth. An argument makes
# the first store the eighth too, or has another function read it.
OVER_READ = """\
#include <pthread.h>
#include <racegate/annotations.h>
#include <string.h>
typedef float Vector __attribute__((vector_size(16), aligned(4)));
float rows[16], peeked;
char mode;
static inline __attribute__((always_inline)) Vector Load(const float* p) { return *(Vector*)p; }
static void Peek(float* p) { peeked = p[7]; }
MARK static void Double(float* p, int first) {
  if (first && mode == 'p') Peek(p);
  const Vector last = Load(p + 4) * 2;
  for (int i = 0; i < (first && mode == 's' ? 4 : 3); ++i) p[4 + i] = last[i];
  for (int i = 0; i < 4; ++i) p[i] *= 2;
}
static void* Second(void* p) { return Double(p, 0), p; }
int main(int argc, char** argv) {
  pthread_t thread;
  mode = argc > 1 ? *argv[1] : 0;
  pthread_create(&thread, 0, Second, rows + 7);
  Double(rows, 1);
  return pthread_join(thread, 0);
}
"""

# An argument leaves out the writer's barrier or the reader's, or makes both the compiler's alone.
FLAG = """\
#include <pthread.h>
#ifdef __aarch64__
#define BARRIER __asm__ volatile("dmb ish" ::: "memory")
#else
#define BARRIER __asm__ volatile("" ::: "memory")
#endif
volatile long working;
double panel;
char mode;
static void Order(char side) {
  if (mode == 'c') __asm__ volatile("" ::: "memory");
  else if (mode != side) BARRIER;
}
static void* Pack(void* unused) {
  panel = 1;
  Order('w');
  working = 1;
  return unused;
}
int main(int argc, char** argv) {
  pthread_t thread;
  mode = argc > 1 ? *argv[1] : 0;
  pthread_create(&thread, 0, Pack, 0);
  while (working == 0) {
  }
  Order('r');
  const double seen = panel;
  return pthread_join(thread, 0) + (seen > 1);
}
"""


class DeclarationsTest(unittest.TestCase):
    def setUp(self) -> None:
        # Bazel's own temporary folder is inside its execution root, which reports leave out.
        self.folder = Path(tempfile.mkdtemp(dir="/tmp"))
        self.addCleanup(shutil.rmtree, self.folder)
        self.command: list[str] = []

    def racegate(self, status: int, *arguments: str) -> str:
        done = subprocess.run(
            [RACEGATE, *arguments], cwd=self.folder, capture_output=True, text=True, check=False
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stderr

    def build(self, text: str, *flags: str, arch: str = platform.machine()) -> None:
        (self.folder / "main.c").write_text(text)
        target = f"--target={arch}-linux-gnu"
        self.racegate(0, "cc", target, "-Werror", "-pthread", *flags, "main.c", "-o", "program")
        emulator = [f"qemu-{arch}", "-L", f"/usr/{arch}-linux-gnu"] * (arch != platform.machine())
        self.command = [*emulator, "./program"]

    def gate(self, status: int, *arguments: str, options: tuple[str, ...] = ()) -> str:
        return self.racegate(status, "run", "--out=out", *options, "--", *self.command, *arguments)

    def assert_only_over_reads_pass(self, *options: str) -> None:
        self.gate(0, options=options)
        self.assertNotIn("vector load", self.gate(66, "store", options=options))
        self.assertIn("Peek", self.gate(66, "peek", options=options))

    def test_the_report_offers_a_suppression_of_reads(self) -> None:
        self.build(OVER_READ, "-O2", "-DMARK=", arch=ARM)
        self.assertIn("only the last 4 bytes of a vector load", self.gate(66))
        (finding,) = json.loads((self.folder / "out/report.json").read_text())["findings"]
        self.assertEqual(finding["suppression"], "read:^Double$")
        (self.folder / "reads.supp").write_text(finding["suppression"])
        self.assert_only_over_reads_pass("--suppressions=reads.supp")

    def test_the_attribute_holds_with_and_without_inlining(self) -> None:
        for level in ("-O0", "-O3"):
            with self.subTest(level):
                self.build(OVER_READ, level, "-DMARK=RACEGATE_OVER_READS")
                self.assert_only_over_reads_pass()

    def test_volatile_flags_race_unless_they_are_declared(self) -> None:
        self.build(FLAG, "-O2", "-DRACEGATE_VOLATILE_ATOMICS=0")
        self.assertIn("race on 'working'", self.gate(66))

    def test_declared_flags_still_need_their_barriers(self) -> None:
        for arch in sorted({ARM, platform.machine()}):
            with self.subTest(arch):
                self.build(FLAG, "-O2", "-DRACEGATE_VOLATILE_ATOMICS", arch=arch)
                self.gate(0)
                self.gate(66 if arch == ARM else 0, "compiler")
                for side in ("writer", "reader"):
                    text = self.gate(66, side)
                    self.assertIn("race on 'panel'", text)
                    self.assertNotIn("race on 'working'", text)


if __name__ == "__main__":
    unittest.main()
