#!/usr/bin/env python3
"""Assembly stays as it was written, and is checked however it is linked and started."""

import sys
from pathlib import Path

sys.path.append(str(Path("testdata/programs/command").absolute()))

import support  # noqa: E402
from support import FINDINGS, NO_VERDICT, ON_ARM, CommandTest  # noqa: E402

TARGET = "--target=aarch64-linux-gnu"
QEMU = [] if ON_ARM else ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]

CC = ["racegate-cc", TARGET, "-O2"]

# The word encodes a load, and looks like the way into the nop.
TABLE = "adr x9, table; b 1f; table: .word 0xf9400020; nop; 1: ldr w0, [x9]"
# Only the C library calls Compare, and nothing calls Unused.
KERNELS = """
  .section .text.Compare, "ax"
  .globl Compare
Compare:
  str wzr, [x2]
  mov w0, #0
  ret
  .section .text.Unused, "ax"
Unused:
  ldr x0, [x0]
  b absent
  .weak absent
  .section .note.GNU-stack, "", %progbits
"""
MAIN = """
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
int Compare(const void*, const void*, void*);
int cells[2];
void* Sort(void* cell) {
  int pair[2] = {0, 0};
  qsort_r(pair, 2, sizeof(int), Compare, cell);
  return 0;
}
void* Store(void* cell) {
  asm volatile("str wzr, [%0]" : : "r"(cell) : "memory");
  return 0;
}
int Main(int racy) {
  pthread_t thread;
  pthread_create(&thread, 0, Sort, cells);
  Store(cells + !racy);
  return pthread_join(thread, 0);
}
#ifndef LIBRARY
int main(int argc, char** argv) { return Main(strcmp(argv[1], "racy") == 0); }
#endif
"""


class Building(CommandTest):
    def build(self, *flags: str) -> None:
        Path("kernels.s").write_text(KERNELS)
        Path("main.c").write_text(MAIN)
        self.call(*CC, "main.c", "kernels.s", *flags)

    def judge(self, says: str = "data race") -> None:
        self.gate(*QEMU, "./a.out", "clean")
        self.gate(*QEMU, "./a.out", "racy", status=FINDINGS, says=says)

    def test_code_and_data_stay_as_written(self) -> None:
        Path("table.s").write_text(f".globl Read\nRead: {TABLE}; ret\n.end\nno assembly\n")
        for compiler, name in [(CC, "checked"), (["clang-19", TARGET], "plain")]:
            self.call(*compiler, "-c", "table.s")
            self.call("llvm-objcopy-19", f"--dump-section=.text={name}", "table.o")
        self.assertEqual(Path("checked").read_bytes(), Path("plain").read_bytes())
        Path("main.c").write_text(
            'int Read(void);\nint main(void) { register int word asm("w0");\n'
            f'asm volatile("{TABLE}" : "=r"(word) : : "x9");\n'
            "return word != (int)0xf9400020 || Read() != (int)0xf9400020; }\n"
        )
        self.call(*CC, "main.c", "table.s")
        self.gate(*QEMU, "./a.out")

    def test_an_error_shows_the_line_as_written(self) -> None:
        Path("wrong.s").write_text("nop\nldr x0, [w1]\n")
        self.call(*CC, "-c", "wrong.s", status=1, says="\nldr x0, [w1]\n")

    def test_lines_of_an_included_macro(self) -> None:
        Path("macros").mkdir()
        Path("macros/clear.s").write_text(".macro clear\nstr wzr, [x2]\n.endm\n")
        Path("main.c").write_text(MAIN)
        kernels = '.include "clear.s"' + KERNELS.replace("str wzr, [x2]", "clear")
        Path("kernels.s").write_text(kernels)
        self.call(*CC, "-Imacros", "-gz", "main.c", "kernels.s")
        for place in ["clear.s:2", "kernels.s:5"]:
            self.gate(*QEMU, "./a.out", "racy", status=FINDINGS, says=place)

    def test_linkers_keep_the_marks_of_what_they_keep(self) -> None:
        for linker in [["-fuse-ld=bfd"], ["-fuse-ld=lld", "-flto"]]:
            self.build(*linker, "-ffunction-sections", "-Wl,--gc-sections")
            self.assertNotIn("Unused", self.call("llvm-nm-19", "a.out").stdout)
            self.call("llvm-strip-19", "a.out")
            self.judge()

    def test_program_by_itself(self) -> None:
        self.build()
        self.assertEqual(self.call(*QEMU, "./a.out", "clean").stderr, "")
        self.call(*QEMU, "./a.out", "racy", status=FINDINGS, says="kernels.s:5")

    def test_library_that_would_be_left_alone(self) -> None:
        self.build("-shared", "-fPIC", "-DLIBRARY", "-o", "libarm_compute.so")
        Path("driver.c").write_text(
            "int Main(int);\nint main(int, char** v) { Main(*v[1] == 'r'); }"
        )
        self.call(*CC, "-std=c23", "driver.c", "-L.", "-larm_compute", f"-Wl,-rpath,{self.folder}")
        self.judge(says="kernels.s:5")

    def test_lost_marks_are_a_gap(self) -> None:
        self.build()
        self.call("llvm-objcopy-19", "--rename-section=.racegate.asm=.other", "a.out")
        self.gate(*QEMU, "./a.out", "racy", status=NO_VERDICT, says="The assembly in a.out")

    def check_library(self, flags: list[str], runner: list[str], loader: str) -> None:
        Path("only.S").write_text(
            '.globl f\n.type f, %function\nf: ret\n.section .note.GNU-stack,"",%progbits\n'
        )
        Path("main.c").write_text("void f(void);\nint main(void) { f(); }\n")
        self.call("racegate-cc", *flags, "-shared", "only.S", "-o", "libonly.so")
        self.call("racegate-cc", *flags, "main.c", "-L.", "-lonly", f"-Wl,-rpath,{self.folder}")
        program = ["--", *runner, "./a.out"]
        self.gate("--require-instrumented", "libonly.so", *program)
        self.gate("--require-instrumented", loader, *program, status=NO_VERDICT)

    def test_library_of_aarch64_assembly(self) -> None:
        self.check_library([TARGET], QEMU, "ld-linux-aarch64.so.1")

    def test_library_of_host_assembly(self) -> None:
        self.check_library([], [], "ld-linux-aarch64.so.1" if ON_ARM else "ld-linux-x86-64.so.2")


if __name__ == "__main__":
    support.main()
