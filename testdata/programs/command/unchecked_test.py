#!/usr/bin/env python3
"""Calls from instrumented code into code that racegate did not build."""

import os
import shlex
from pathlib import Path
from typing import Any

import support
from support import HERE, NO_VERDICT, ON_ARM, CommandTest, Word

CALLER, ROWS, JUMP = (HERE / "unchecked" / name for name in ["caller.c", "rows.c", "jump.S"])
ROWS_IN_ARCHIVE = {"module": "program", "archive": "librows.a", "object": "rows.o"}

BESIDE_A_THREAD = """
#include <pthread.h>
static void* Idle(void* unused) { return unused; }
void Body(void);
int main(void) {
  pthread_t other;
  pthread_create(&other, 0, Idle, 0);
  Body();
  return pthread_join(other, 0);
}
"""


class UncheckedTest(CommandTest):
    target: tuple[str, ...] = ()
    emulator: tuple[str, ...] = ()
    patches = ON_ARM

    def plain(self, *words: Word) -> None:
        self.call("clang-19", *self.target, "-O1", "-fPIC", *words)

    def cc(self, *words: Word) -> None:
        self.call("racegate-cc", *self.target, "-O1", *words)

    def archive(self, *flags: str) -> None:
        self.plain("-c", ROWS, *flags)
        self.call("llvm-ar-19", "rc", "librows.a", "rows.o")

    def link(self, *words: Word) -> None:
        self.cc(CALLER, JUMP, *words, "-o", "program")

    def passes(self, *arguments: Word, options: tuple[str, ...] = (), says: str = "") -> None:
        self.gate(*options, "--", *self.emulator, "./program", *arguments, says=says)

    def gaps(self, *arguments: Word, says: str = "") -> list[Any]:
        """There must be no verdict, unless the code can be patched. Returns what was called."""
        if self.patches:
            self.passes(*arguments)
            names = ["program", "librows.so", "plugin.so", "generated"]
            self.passes(*arguments, options=tuple(f"--trust={name}" for name in names))
            findings = self.report()["notes"]
            occurrences = [each for finding in findings for each in finding["occurrences"]]
            return [each["callee"] for each in occurrences if "callee" in each]
        self.gate("--", *self.emulator, "./program", *arguments, status=NO_VERDICT, says=says)
        return [each["callee"] for gap in self.report()["gaps"] for each in gap["occurrences"]]

    def source(self, name: str, text: str) -> str:
        Path(name).write_text(text)
        return name


class Ways(UncheckedTest):
    def test_archive(self) -> None:
        self.archive()
        self.link("-DTAKES_ADDRESS", "librows.a")
        fill = {**ROWS_IN_ARCHIVE, "function": "Fill"}
        for way in ["direct", "pointer", "tail", "assembly"]:
            self.assertEqual(self.gaps("beside", way, says="caller.c:"), [fill], way)
            self.assertEqual(self.gaps("again", way, says="another thread could run"), [fill], way)
            self.passes("alone", way)
        self.link("-O0", "-DTAKES_ADDRESS", "librows.a")
        self.assertEqual(self.gaps("again", "pointer"), [fill])
        self.assertEqual(self.gaps("again", "direct"), [fill])
        self.passes("joined", "direct")
        self.assertEqual(self.gaps("window", "direct", says="inside a window"), [fill])
        self.assertEqual(self.gaps("start", says="started as a thread"), [fill])
        called = self.gaps("alone", "own_thread", says="started a thread during this call")
        self.assertEqual({each["function"] for each in called}, {"Fill", "FillOnOwnThread"})

    def test_shared_library(self) -> None:
        self.plain("-shared", ROWS, "-o", "librows.so")
        library = ["-L.", "-lrows", f"-Wl,-rpath,{self.folder}"]
        fill = {"module": "librows.so", "function": "Fill"}
        for flags, ways in [
            (["-Wl,-z,lazy"], ["direct", "assembly"]),
            (["-Wl,-z,now", "-fuse-ld=lld"], ["direct"]),
            (["-DTAKES_ADDRESS", "-fno-pic", "-no-pie"], ["pointer"]),
        ]:
            self.link(*flags, *library)
            for way in ways:
                self.assertEqual(self.gaps("beside", way, says="--trust librows.so"), [fill], flags)
                self.passes("alone", way)
        self.cc("-shared", "-fPIC", ROWS, "-o", "librows.so")
        self.passes("beside", "pointer")

    def test_instrumented_code_and_what_it_loads_or_generates(self) -> None:
        self.link("-DTAKES_ADDRESS", ROWS)
        for way in ["direct", "pointer", "tail", "assembly", "own_thread"]:
            self.passes("beside", way)
        self.passes("start")
        self.plain("-shared", ROWS, "-o", "plugin.so")
        called = self.gaps("beside", "plugin", "./plugin.so")
        self.assertEqual(called, [{"module": "plugin.so", "function": "Fill"}])
        self.gaps("beside", "generated", says="unchecked code ran: generated code")
        self.passes("beside", "generated", options=("--trust", "generated"))


if not ON_ARM:

    class WaysOnArm(Ways):
        target = ("--target=aarch64-linux-gnu",)
        emulator = ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")
        patches = True


class Links(UncheckedTest):
    def test_each_linker_names_the_archive(self) -> None:
        self.archive("-ffunction-sections")
        for linker in ["bfd", "gold", "lld"]:
            self.link(f"-fuse-ld={linker}", "-ffunction-sections", "-Wl,--gc-sections", "librows.a")
            called = self.gaps("beside", "assembly", says="Fill in librows.a(rows.o)")
            self.assertEqual(called, [{**ROWS_IN_ARCHIVE, "function": "Fill"}], linker)
        self.call("strip", "program")
        self.gaps("beside", "direct", says="librows.a(rows.o)")

    def test_link_time_optimization(self) -> None:
        for mode in ["-flto", "-flto=thin"]:
            self.archive(mode)
            for linker in ["bfd", "lld"]:
                self.link(mode, f"-fuse-ld={linker}", "-L.", "-lrows")
                self.gaps("beside", "direct", says="Fill in librows.a(rows.o)")
                self.link(mode, f"-fuse-ld={linker}", ROWS)
                self.passes("beside", "own_thread")

    def test_partial_link_of_both_kinds(self) -> None:
        self.plain("-c", ROWS)
        self.cc("-c", CALLER)
        self.cc("-r", "caller.o", "rows.o", "-o", "both.o")
        self.cc("both.o", JUMP, "-o", "program")
        self.gaps("beside", "direct", says="Fill in both.o")
        self.passes("alone", "direct")

    def test_users_own_map_is_still_written(self) -> None:
        self.archive()
        self.link("-Wl,-Map,own.map", "librows.a")
        self.assertIn("librows.a(rows.o)", Path("own.map").read_text())
        self.gaps("beside", "direct", says="librows.a(rows.o)")

    def test_binding_stays_lazy(self) -> None:
        text = "void Missing(void);\nvoid* Fill(void* row) { if (!row) Missing(); return row; }\n"
        self.cc("-shared", "-fPIC", self.source("lazy.c", text), "-o", "lazy.so")
        self.link(ROWS)
        self.passes("beside", "plugin", "./lazy.so")

    def test_inline_function_that_the_linker_takes_from_a_plain_object(self) -> None:
        inline = "inline void Bump(int* count) { ++*count; }\nint extern count;\n"
        stale = self.source("stale.cc", inline + "int count;\nvoid Unused() { Bump(&count); }\n")
        body = self.source("body.cc", inline + 'extern "C" void Body() { Bump(&count); }\n')
        self.plain("-O0", "-c", stale)
        self.cc("-O0", "-c", body, self.source("main.c", BESIDE_A_THREAD))
        self.cc("stale.o", "body.o", "main.o", "-o", "program")
        self.gaps(says="Bump(int*) in stale.o")
        self.cc("body.o", "stale.o", "main.o", "-o", "program")
        self.passes()

    def test_cxx_threads_and_virtual_calls(self) -> None:
        header = "#include <thread>\nstruct Job { virtual void Run() = 0; };\n"
        library = self.source(
            "jobs.cc",
            header + "static int done;\nvoid Work() { ++done; }\n"
            "Job* Make() { static struct : Job { void Run() { ++done; } } job; return &job; }\n"
            "void Spawn() { std::thread(Work).join(); }\n",
        )
        main = self.source(
            "main.cc",
            header + "void Work();\nJob* Make();\nvoid Spawn();\n"
            "int main(int, char** argv) {\n"
            "  Job* job = Make();\n"
            "  if (*argv[1] == 'a') job->Run();\n"
            "  if (*argv[1] == 'v') std::thread([job] { job->Run(); }).join();\n"
            "  if (*argv[1] == 't') std::thread(Work).join();\n"
            "  if (*argv[1] == 's') Spawn();\n"
            "}\n",
        )
        self.plain("-c", library)
        self.cc("-c", main)
        self.call("racegate-c++", "-static-libstdc++", "main.o", "jobs.o", "-o", "program")
        self.passes("alone")
        self.gaps("virtual", says="Run() in jobs.o")
        self.gaps("thread", says="Work() in jobs.o")
        self.gaps("spawn", says="Spawn() in jobs.o")
        # Now the thread's whole routine is the plain object's.
        self.call("racegate-c++", "jobs.o", "main.o", "-o", "program")
        self.gaps("thread", says="_M_run() in jobs.o")


class Exemptions(UncheckedTest):
    def program(self, body: str, *words: Word) -> None:
        main = self.source("main.c", BESIDE_A_THREAD)
        self.cc(main, self.source("body.c", body), *words, "-o", "program")

    def test_trust(self) -> None:
        self.archive()
        self.link("librows.a")
        for name in ["rows", "librows", "lib/librows.a", "rows.o", "librows.a(rows.o)"]:
            self.passes("beside", "direct", options=("--trust", name), says="1 trusted")
        self.call("racegate", "report", "out", says="trusted, and so not checked")
        if self.patches:
            return
        self.gate("--trust", "row", "./program", "beside", "direct", status=NO_VERDICT)
        self.call("racegate", "baseline", "out", status=NO_VERDICT)
        self.call("racegate", "baseline", "--trust", "rows", "out")
        self.call("racegate", "report", "--trust", "rows", "out", says="(rows.o) (--trust rows)")

    def test_program_by_itself(self) -> None:
        self.archive()
        self.link("librows.a")
        self.call("./program", "beside", "direct", status=NO_VERDICT, says="librows.a(rows.o)")
        self.assertEqual(self.call("./program", "alone", "direct").stderr, "")

    def test_system_libraries_are_only_named(self) -> None:
        body = '#include <zlib.h>\nvoid Body(void) { crc32(0, (const Bytef*)"a", 1); }\n'
        self.program(body, "-lz")
        self.passes(says="libz.so")
        self.program(body, "-l:libz.a")
        self.passes(says="were seen: libz.a")
        installed = self.call("clang-19", "-print-file-name=libz.a").stdout.strip()
        self.call("cp", installed, ".")
        self.program(body, "./libz.a")
        self.gaps(says="crc32 in libz.a(crc32.o)")

    def test_code_that_describes_itself(self) -> None:
        notify = "__itt_memory_write(row, 1);"
        head = "#include <legacy/ittnotify.h>\nstatic char row[1];\n"
        body = head + "void* Fill(void*);\nvoid Body(void) { %s Fill(row); }\n"
        self.archive()
        self.program(body % notify, "librows.a")
        self.passes()
        headers = shlex.split(self.call("racegate", "gcc-flags", "--compile").stdout)
        described = head + "void* Fill(void* unused) { " + notify + " return row; }\n"
        flags = [flag for flag in headers if flag.startswith("-idirafter")]
        self.plain("-c", *flags, self.source("described.c", described))
        self.program(body % "", "described.o")
        self.passes()
        self.program(body % "", "librows.a")
        self.gaps()

    def test_test_frameworks(self) -> None:
        framework = "int count;\nnamespace %s { void Check() { ++count; } }\n"
        body = 'namespace %s { void Check(); }\nextern "C" void Body() { %s::Check(); }\n'
        self.cc("-c", self.source("main.c", BESIDE_A_THREAD))
        for space, archive, exempt in [
            ("Catch", "libharness.a", True),
            ("benchmark", "libbenchmark.a", True),
            ("benchmark", "libkernels.a", False),
            ("other", "libgtest.a", True),
        ]:
            self.plain("-c", self.source("check.cc", framework % space))
            self.call("ar", "rc", archive, "check.o")
            self.cc("main.o", self.source("body.cc", body % (space, space)), archive, "-oprogram")
            if exempt:
                self.passes()
            else:
                self.gaps(says=archive)

    def test_objects_that_gcc_instrumented(self) -> None:
        flags = shlex.split(self.call("racegate", "gcc-flags", "--compile").stdout)
        self.call("gcc", *flags, "-fPIC", "-c", ROWS)
        self.link("rows.o")
        self.passes("beside", "own_thread")
        flags = shlex.split(self.call("racegate", "gcc-flags", "--link").stdout)
        self.call("gcc", "-shared", *flags, "rows.o", "-o", "librows.so")
        self.link(os.path.abspath("librows.so"))
        self.passes("beside", "direct")

    def test_no_sanitize_functions_that_ran_are_named(self) -> None:
        function = '__attribute__((no_sanitize("thread"))) void %s(void) { ++count; }\n'
        functions = function % "Tally" + function % "Unused"
        self.program("int count;\n" + functions + "void Body(void) { Tally(); }\n")
        self.passes(says="no_sanitize functions that ran")
        self.assertEqual(self.report()["checked"]["unsanitized"], ["Tally"])


if __name__ == "__main__":
    support.main()
