#!/usr/bin/env python3
"""The ways in which a program comes by its OpenMP runtime, and runtimes that do not fit."""

import shlex
import sys
from pathlib import Path

sys.path.append(str(Path("testdata/programs/command").absolute()))

import support  # noqa: E402
from support import FINDINGS, NO_VERDICT, CommandTest  # noqa: E402

ROWS = Path("testdata/programs/openmp/linking/rows.c").absolute()
MAIN = "int Fill(int); int main(int argc, char** argv) { return !Fill(argc > 1); }"
HOST = """
#include <dlfcn.h>
int main(int argc, char** argv) {
  void* plugins[] = {dlopen("./first.so", RTLD_NOW), dlopen("./second.so", RTLD_NOW)};
  for (int i = 0; i < 4; ++i) {
    if (!((int (*)(int))dlsym(plugins[i % 2], "Fill"))(argc > 1 && i == 3)) return 1;
  }
}
"""


class Linking(CommandTest):
    def setUp(self):
        super().setUp()
        Path("main.c").write_text(MAIN)

    def gcc(self, step, *words):
        flags = shlex.split(self.call("racegate", "gcc-flags", step).stdout)
        self.call("gcc", *flags, *words)

    def compile(self, *flags):
        self.gcc("--compile", "-O2", "-fPIC", "-fopenmp", "-c", ROWS, *flags)

    def judges(self):
        self.gate("--timeout=60", "./a.out")
        self.gate("--timeout=60", "./a.out", "racy", status=FINDINGS, says="rows.c:13")

    def test_library_that_was_linked_without_libgomp(self):
        self.compile()
        self.gcc("--link", "-shared", "rows.o", "-o", "rows.so")
        self.gcc("--link", "main.c", "./rows.so", "-Wl,--no-as-needed", "-fopenmp")
        self.judges()

    def test_two_private_copies_and_a_region_in_a_constructor(self):
        self.compile("-DAT_LOAD")
        library = Path(self.call("gcc", "-print-file-name=libgomp.so.1").stdout.strip())
        Path("libgomp.so.9").write_bytes(
            library.read_bytes().replace(b"libgomp.so.1", b"libgomp.so.9")
        )
        self.gcc("--link", "-shared", "rows.o", "-fopenmp", "-o", "first.so")
        self.gcc(
            "--link", "-shared", "rows.o", "libgomp.so.9", "-Wl,-rpath,$ORIGIN", "-o", "second.so"
        )
        Path("host.c").write_text(HOST)
        self.call("racegate-cc", "host.c", "-ldl")
        self.judges()

    def test_code_from_gcc_on_libomp(self):
        self.compile()
        self.call("racegate-cc", "main.c", "rows.o", "-fopenmp")
        self.judges()

    def test_static_libgomp(self):
        self.compile()
        self.gcc("--link", "main.c", "rows.o", "-l:libgomp.a", "-pthread", "-ldl")
        self.gate("./a.out", status=NO_VERDICT, says="libgomp: it is linked statically into a.out")
        self.call("strip", "a.out")
        self.gate("./a.out", status=NO_VERDICT, says="libgomp: it is linked statically into a.out")

    def test_entry_point_of_a_later_libgomp(self):
        Path("later.c").write_text("void GOMP_later(void) {}")
        self.call("gcc", "-shared", "later.c", "-o", "libgomp-later.so")
        Path("main.c").write_text("void GOMP_later(void); int main(void) { GOMP_later(); }")
        for flags in [[], ["-no-pie"]]:
            self.call("racegate-cc", *flags, "main.c", "./libgomp-later.so")
            self.gate("./a.out", status=NO_VERDICT, says="a.out calls GOMP_later")

    def test_libomp_with_another_tool(self):
        Path("tool.c").write_text(
            "void* ompt_start_tool(unsigned version, char* name) { return 0; }"
        )
        self.call("racegate-cc", "-fopenmp", "main.c", ROWS, "tool.c")
        self.gate("./a.out", status=NO_VERDICT, says="has a tool of its own")


if __name__ == "__main__":
    support.main()
