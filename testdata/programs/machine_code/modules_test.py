#!/usr/bin/env python3
"""Which AArch64 libraries, archives and programs are patched, and what is said of the others."""

import shlex
import sys
from pathlib import Path

sys.path.append(str(Path("testdata/programs/command").absolute()))

import support  # noqa: E402
from support import FINDINGS, NO_VERDICT, ON_ARM, CommandTest, Word  # noqa: E402

HERE = Path(__file__).absolute().parent
DRIVER, ROWS, KERNELS = (HERE / name for name in ["driver.c", "rows.c", "kernels.S"])
EMULATOR = () if ON_ARM else ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")
GCC = ("aarch64-linux-gnu-gcc", "-O2", "-fPIC")
RACEGATE_CC = ("racegate-cc", "--target=aarch64-linux-gnu", "-O2", "-fPIC")


class Modules(CommandTest):
    def link(self, compiler: tuple[str, ...], kernel: str, *words: Word) -> None:
        kept = ["-Wl,--no-as-needed", f"-Wl,-u,{kernel}", f"-Wl,-rpath,{self.folder}"]
        self.call(*compiler, f"-DKERNEL={kernel}", DRIVER, *kept, *words, "-o", "program")

    def judge(self, *arguments: str, says: str, options: tuple[str, ...] = ()) -> None:
        """Only the racy run has a finding, and the clean one prints what it does by itself."""
        done = self.gate(*options, "--", *EMULATOR, "./program", "clean", *arguments)
        self.assertEqual(done.stdout, self.call(*EMULATOR, "./program", "clean", *arguments).stdout)
        racy = [*options, "--", *EMULATOR, "./program", "racy", *arguments]
        self.gate(*racy, status=FINDINGS, says=says)

    def test_stripped_library_with_data_among_its_code(self) -> None:
        self.call(*GCC, "-shared", "-s", KERNELS, "-o", "libkernels.so")
        before = Path("libkernels.so").read_bytes()
        self.link(GCC, "Dispatch", "-L.", "-lkernels")
        self.judge(says="libkernels.so")
        self.assertEqual(self.report()["checked"]["modules"]["libkernels.so"], "patched")
        self.assertEqual(Path("libkernels.so").read_bytes(), before)
        self.gate("--trust", "kernels", *EMULATOR, "./program", "racy", says="--trust kernels")

    def test_program_with_no_symbols_and_no_unwind_tables(self) -> None:
        bare = ["-s", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
        for flags in [[], ["-no-pie", "-fno-plt"]]:
            self.link(GCC, "ClearRow", ROWS, *bare, *flags)
            self.judge(says="4 bytes in common")

    def test_stripped_leaf_that_only_the_c_library_calls(self) -> None:
        Path("sort.c").write_text(
            "#define _GNU_SOURCE\n#include <stdlib.h>\n"
            "static int Compare(const void* a, const void* b, void* last) {\n"
            "  *(float*)last = 1;\n  return a != b;\n}\n"
            "void Sort(float* row, int count) {\n  int pair[2] = {0, 0};\n"
            "  qsort_r(pair, 2, sizeof(int), Compare, row);\n"
            "  qsort_r(pair, 2, sizeof(int), Compare, row + count - 1);\n}\n"
        )
        bare = ["-s", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
        self.link(GCC, "Sort", "sort.c", *bare)
        self.judge(says="4 bytes in common")

    def test_qemu_options_that_replace_the_runtimes_variables(self) -> None:
        self.call(*GCC, "-shared", ROWS, "-o", "librows.so")
        library = ["-Wl,--no-as-needed", "-L.", "-lrows"]
        self.call(*GCC, "-DKERNEL=FillRow", DRIVER, *library, "-o", "program")
        qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
        path = f"LD_LIBRARY_PATH={self.folder}"
        for command in [
            [*qemu, "-E", f"OTHER=1,{path}"],
            ["sh", "-c", '"$@"', "sh", *qemu, "-E", path, "-U", "LD_PRELOAD", "--"],
            ["env", f"QEMU_SET_ENV={path}", *qemu],
        ]:
            done = self.gate("--", *command, "./program", "clean")
            self.assertNotIn("ld.so", done.stderr)
            self.gate("--", *command, "./program", "racy", status=FINDINGS, says="FillRow")

    def test_plugin_that_is_loaded_twice(self) -> None:
        self.call(*GCC, "-DKERNEL=FillRow", DRIVER, "-o", "program")
        for flags in [[], ["-nostartfiles"]]:
            self.call(*GCC, "-shared", *flags, ROWS, "-o", "plugin.so")
            self.judge("./plugin.so", says="FillRow")

    def test_constructor_of_a_plugin(self) -> None:
        self.link(GCC, "FillRow", ROWS)
        Path("plugin.c").write_text(
            f'#include "{DRIVER}"\n#include "{ROWS}"\n'
            "__attribute__((constructor)) static void Start(void) {\n"
            "  kernel = FillRow;\n  FirstHalf(5);\n}\n"
        )
        self.call(*GCC, "-shared", "-DKERNEL=FillRow", "plugin.c", "-o", "plugin.so")
        self.gate(*EMULATOR, "./program", "clean", "./plugin.so", status=FINDINGS, says="FillRow")

    def test_archive_in_an_instrumented_program(self) -> None:
        self.call(*GCC, "-c", ROWS)
        self.call("llvm-ar-19", "rc", "librows.a", "rows.o")
        self.link(RACEGATE_CC, "ClearRow", "librows.a")
        racy = [*EMULATOR, "./program", "racy"]
        self.gate(*racy, status=FINDINGS, says="SecondHalf")
        self.assertEqual(self.kinds(), ["race"])
        self.gate("--trust", "librows.a(rows.o)", *racy, says="1 trusted")

    def test_assembly_beside_objects_that_gcc_instrumented(self) -> None:
        flags = ["racegate", "gcc-flags", "--target=aarch64-linux-gnu"]
        compiling = shlex.split(self.call(*flags[:2], "--compile").stdout)
        self.call(*GCC, *compiling, "-DKERNEL=Overrun", "-c", DRIVER)
        linking = shlex.split(self.call(*flags, "--link").stdout)
        for store, first, linker in [
            ("st1 {v0.4s}", "row + count - 4", [*GCC, *linking]),
            ("str wzr", "row + count - 1", [*GCC, *linking]),
            ("str wzr", "row + count - 1", RACEGATE_CC),
        ]:
            body = f'*row = 0; asm volatile("{store}, [%0]" : : "r"({first}) : "memory");'
            Path("overrun.c").write_text("void Overrun(float* row, int count) { " + body + " }\n")
            self.call(*GCC, *compiling, "-c", "overrun.c")
            self.call(*linker, "driver.o", "overrun.o", "-o", "program")
            self.gate(*EMULATOR, "./program", "clean")
            self.gate(*EMULATOR, "./program", "racy", status=FINDINGS, says="Overrun")

    def test_atomics_of_128_bits_by_clang(self) -> None:
        clang = ["clang-19", "--target=aarch64-linux-gnu", "-march=armv8.4-a", "-O2"]
        self.call(*clang, HERE / "wide_atomics.c", "-o", "program")
        self.judge(says="data race on 'message'")

    def test_relaxed_floats_of_clang(self) -> None:
        clang = ["clang++-19", "--target=aarch64-linux-gnu", "-O2", "-g", "-pthread"]
        self.call(*clang, HERE / "float_atomics.cc", "-o", "program")
        self.judge(says="data race on 'plain'")

    def test_system_library_on_request(self) -> None:
        # The name is that of a library which racegate leaves alone wherever it is.
        self.call(*GCC, "-shared", ROWS, "-o", "libarm_compute.so")
        self.link(GCC, "FillRow", "-L.", "-larm_compute")
        self.gate(*EMULATOR, "./program", "racy")
        self.judge(says="FillRow", options=("--check", "arm_compute"))
        missing = ["--check", "absent", *EMULATOR, "./program", "clean"]
        self.gate(*missing, status=NO_VERDICT, says="absent was to be checked")
        self.refused("run", "--check", "libc", "true", says="own checks run on libc.so.6")

    def test_library_that_cannot_be_patched(self) -> None:
        self.call(*GCC, "-shared", ROWS, "-o", "librows.so")
        self.link(GCC, "FillRow", "-L.", "-lrows")
        self.call("llvm-objcopy-19", "--strip-sections", "librows.so")
        racy = [*EMULATOR, "./program", "racy"]
        self.gate(*racy, status=NO_VERDICT, says="it has no section headers")
        self.gate("--trust", "librows.so", *racy)

    def test_cache(self) -> None:
        Path("padding.s").write_text(".text\n.fill 70000, 4, 0xd503201f\n")
        self.link(GCC, "FillRow", ROWS, "padding.s")
        cache = {"XDG_CACHE_HOME": str(self.folder)}
        racy = [*EMULATOR, "./program", "racy"]
        self.gate(*racy, status=FINDINGS, env=cache)
        (plan,) = Path("racegate/patches").glob("llvmcache-*")
        made, inode = plan.read_bytes(), plan.stat().st_ino
        self.gate(*racy, status=FINDINGS, env=cache)
        self.assertEqual(plan.stat().st_ino, inode)
        plan.write_bytes(made[:200] + bytes(len(made) - 200))
        self.gate(*racy, status=FINDINGS, env=cache)
        self.assertEqual(plan.read_bytes(), made)


if __name__ == "__main__":
    support.main()
