#!/usr/bin/env python3
"""racegate cc and c++, in each way that build systems call a compiler."""

import json
import re
import shlex
from pathlib import Path

import support
from support import FINDINGS, HERE, ON_ARM, CommandTest, subject

SUBJECT = HERE / "subject.cc"
QEMU = [] if ON_ARM else ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
RUNTIME = "libracegate_rt.so"
GCC_WARNING = "built with -fsanitize=thread"


class CompileTest(CommandTest):
    def setUp(self):
        super().setUp()
        Path("main.c").write_text("int n;\nint main(void) { return n++; }\n")

    def cc(self, *words, **options):
        """Compiles, which must give no warning."""
        done = self.call("racegate-cc", "-Werror", *words, **options)
        self.assertEqual(done.stderr, "")
        return done.stdout

    def needed(self, program):
        return re.findall(r"NEEDED.*\[(.*)\]", self.call("readelf", "-d", program).stdout)

    def both_ways(self, *program):
        self.gate(*program, "clean")
        self.gate(*program, "race", status=FINDINGS, says="subject.cc:34")
        return self.report()["findings"][0]["fingerprint"]


class Steps(CompileTest):
    def test_steps_that_do_not_link(self):
        Path("header.h").write_text("int declared;\n")
        self.assertIn("__RACEGATE__", self.cc("-E", "-dM", "main.c"))
        self.assertIn("main.c", self.cc("-MM", "main.c"))
        self.assertIn("__racegate_", self.cc("-S", "-o", "-", "main.c"))
        self.cc("-fsyntax-only", "main.c")
        self.cc("-x", "c-header", "header.h", "-o", "header.pch")
        self.cc("header.h", "-o", "header.pch")
        self.cc("-c", "-include-pch", "header.pch", "main.c")
        self.cc("-c", "-static", "main.c")
        self.cc("-r", "main.o", "-o", "partial.o")
        self.cc("partial.o", "-o", "program")
        self.gate("./program")

    def test_own_functions_with_the_names_of_libc(self):
        Path("own.c").write_text(
            "double send(int* count, double weight) { return *count * weight; }\n"
        )
        Path("mock.c").write_text("long getrandom(void* p, long n, int flags) { return 77; }\n")
        Path("user.c").write_text(
            "double send(int*, double);\nlong getrandom(void*, long, int);\n"
            "int main(void) { int n = 2; return send(&n, 1.5) + getrandom(&n, 1, 0) != 80; }\n"
        )
        self.cc("-c", "-fvisibility=hidden", "own.c", "mock.c")
        self.call("ar", "rc", "mock.a", "mock.o")
        self.cc("user.c", "own.o", "mock.a", "-o", "program")
        self.gate("./program")

    def test_the_linker_chooses_among_own_weak_functions(self):
        Path("weak.c").write_text(
            "__attribute__((weak)) int rand_r(unsigned* seed) { return 1; }\n"
            "__attribute__((weak)) void syslog(int* sum, ...) { ++*sum; }\n"
        )
        Path("strong.c").write_text("int rand_r(unsigned* seed) { return 2; }\n")
        Path("user.c").write_text(
            "int rand_r(unsigned*);\nvoid syslog(int*, ...);\n"
            "int main(void) { int n = 0; syslog(&n, 1.5); return rand_r(0) != n * CHOSEN; }\n"
        )
        self.cc("-c", "-fvisibility=hidden", "weak.c")
        self.call("clang-19", "-c", "strong.c")
        for words in [["-DCHOSEN=1"], ["-DCHOSEN=2", "strong.o"], ["-DCHOSEN=2", "strong.c"]]:
            self.cc("user.c", "weak.o", *words, "-o", "program")
            self.gate("./program")

    def test_the_programs_linker_wrap_comes_first(self):
        Path("mock.c").write_text(
            "long __real_time(long*);\nlong __wrap_time(long* now) { return !!__real_time(now); }\n"
        )
        Path("user.c").write_text(
            "#include <pthread.h>\nlong now;\nvoid* Other(void* p) { return (void*)now; }\n"
            "int main(int argc, char** argv) {\n  pthread_t thread;\n  long own;\n"
            "  pthread_create(&thread, 0, Other, 0);\n"
            "  return time(argc > 1 ? &now : &own) != 1 || pthread_join(thread, 0);\n}\n"
        )
        self.cc("-c", "user.c", "mock.c")
        self.call("ar", "rc", "mock.a", "mock.o")
        for words in [["mock.o", "-Wl,--wrap=time"], ["mock.a", "-fuse-ld=lld", "-Wl,--wrap,time"]]:
            self.cc("user.o", *words, "-Wl,--wrap=open", "-o", "program")
            self.gate("./program")
            self.gate("./program", "race", status=FINDINGS, says="mock.c:2")

    def test_a_function_that_forwards_to_libc_is_still_wrapped(self):
        Path("shim.c").write_text(
            "#include <dlfcn.h>\nint calls;\nlong time(long* now) {\n"
            '  ++calls;\n  return ((long (*)(long*))dlsym(RTLD_NEXT, "time"))(now);\n}\n'
        )
        Path("user.c").write_text(
            "#include <pthread.h>\nextern int calls;\nlong now;\n"
            "void* Other(void* p) { return (void*)now; }\n"
            "int main(int argc, char** argv) {\n  pthread_t thread;\n  long own;\n"
            "  pthread_create(&thread, 0, Other, 0);\n  time(argc > 1 ? &now : &own);\n"
            "  return pthread_join(thread, 0) || calls != 1;\n}\n"
        )
        self.cc("-D_GNU_SOURCE", "user.c", "shim.c", "-o", "program")
        self.gate("./program")
        self.gate("./program", "race", status=FINDINGS, says="user.c:9")

    def test_the_runtime_s_lookups_leave_the_loader_s_error_alone(self):
        # Each of these calls is the first of its kind, which makes the runtime look it up.
        Path("loads.c").write_text(
            """
            #include <dlfcn.h>
            #include <stdio.h>
            #include <stdlib.h>
            #include <string.h>
            #include <unistd.h>
            int main(void) {
              if (dlerror() != NULL || dlopen("./no_such_plugin.so", RTLD_NOW) != NULL) return 1;
              usleep(1);
              const char* message = dlerror();
              sleep(0);
              for (int size = 8; size < 200; size += 8) {
                void* volatile block = calloc(size, 1);
                memset(block, 'x', size);
              }
              return message == NULL || strstr(message, "no_such_plugin") == NULL;
            }
            """
        )
        self.cc("-O1", "loads.c", "-o", "loads")
        self.gate("./loads")

    def test_probes(self):
        for probe in ["-dumpversion", "-dumpmachine", "-print-search-dirs", "--version", "-v"]:
            ours, plain = (self.call(name, probe).stdout for name in ["racegate-cc", "clang-19"])
            self.assertEqual(ours, plain)
        self.call("racegate-cc", "-v", "-o", "nothing", "-I", "include")
        self.call("racegate-cc", status=1, says="no input files")
        self.assertFalse(Path("nothing").exists())

    def test_runtime_is_the_first_library(self):
        Path("empty.c").write_text("int unused;\n")
        for linker in ["bfd", "lld"]:
            flags = [f"-fuse-ld={linker}", "-Wl,--as-needed", "-lm"]
            self.cc(*flags, "-shared", "-fPIC", "empty.c", "-o", "library.so")
            self.assertEqual(self.needed("library.so")[0], RUNTIME)
        self.cc("-x", "c", "-o", "program", "--", "-", input=Path("main.c").read_text())
        self.assertEqual(self.needed("program")[0], RUNTIME)
        self.call("./program")

    def test_response_files(self):
        Path("outer").write_text("@inner -o 'two words.o'\r\n")
        Path("inner").write_text("-c main.c")
        self.cc("@outer")
        Path("objects").write_text("'two words.o'")
        self.cc("-Wl,@objects", "-o", "program")
        self.gate("./program")

    def test_compile_errors_are_clangs(self):
        self.call("racegate-cc", "-xc", "-", input="}", status=1, says="error:")

    def test_own_ittapi_wins(self):
        source = "#include <ittnotify.h>\n#include <racegate/annotations.h>\n"
        self.assertIn("racegate/itt/ittnotify.h", self.cc("-xc", "-M", "-", input=source))
        Path("ittnotify.h").touch()
        self.assertNotIn("racegate/itt/", self.cc("-idirafter.", "-xc", "-M", "-", input=source))

    def test_assembly(self):
        Path("store.S").write_text(
            '#include "value.h"\n.text\n.globl Store\nStore:\n'
            "  mov w1, VALUE\n  str w1, [x0]\n  ret\n"
            '.section .note.GNU-stack,"",%progbits\n'
        )
        Path("value.h").write_text("#define VALUE 1\n")
        Path("main.c").write_text(
            "#include <pthread.h>\nvoid* Store(void*);\nint cells[2];\n"
            "int main(int argc, char** argv) {\n  pthread_t other;\n"
            "  pthread_create(&other, 0, Store, cells);\n  Store(cells + 2 - argc);\n"
            "  return pthread_join(other, 0) + cells[0] - 1;\n}\n"
        )
        target = "--target=aarch64-linux-gnu"
        self.cc(target, "-c", "-MMD", "store.S")
        self.assertEqual(Path("store.d").read_text().split(), ["store.o:", "store.S", "value.h"])
        self.assertIn("mov w1, 1", self.cc(target, "-E", "store.S"))
        for part in ["store.o", "store.S"]:
            self.cc(target, "main.c", part, "-o", "program")
            self.gate(*QEMU, "./program")
            self.gate(*QEMU, "./program", "racy", status=FINDINGS, says="store.S:6")
        self.call("racegate-cc", target, "-c", "absent.S", status=1, says="absent.S")


class Refusals(CompileTest):
    def test_static(self):
        Path("flags").write_text("-static")
        for flag in ["-static", "-static-pie", "@flags"]:
            self.refused("cc", flag, "main.c", says="link without -static")

    def test_targets(self):
        self.refused("cc", "--target=armv7-linux-gnueabihf", "-c", "main.c", says="32-bit Arm")
        self.refused("cc", "-target", "arm-none-eabi", "-c", "main.c", says="32-bit Arm")
        self.refused("cc", "--target=aarch64-linux-android", "-c", "main.c", says="android")
        self.refused("cc", "-m32", "-c", "main.c", says="-m32")

    def test_other_sanitizers(self):
        self.refused("cc", "-fsanitize=undefined,address", "-c", "main.c", says="address")
        self.cc("-fsanitize=address", "-fno-sanitize=all", "-c", "main.c")

    def test_wrong_clang(self):
        old = Path("compiler").absolute()
        old.write_text("#!/bin/sh\necho 'Debian clang version 14.0.6'\n")
        old.chmod(0o755)
        names = {old: "is clang 14", "g++": "not clang", "racegate-cc": "not clang", "x": "no prog"}
        for name, complaint in names.items():
            self.refused("cc", "main.c", says=complaint, env={"RACEGATE_CLANG": name})


class Builds(CompileTest):
    def test_one_fingerprint_however_it_is_built(self):
        builds = ["-O0", "-O2 -g", "-O3 -g0", "-gsplit-dwarf -g", "-O2 -flto", "-O2 -flto=thin"]
        builds += ["-no-pie", "-static-libstdc++ -static-libgcc", "-flto=thin -fuse-ld=lld"]
        fingerprints = {flags: self.both_ways(subject(*flags.split())) for flags in builds}
        self.assertEqual(len(set(fingerprints.values())), 1, json.dumps(fingerprints))

    def test_clang_22(self):
        environment = {"RACEGATE_CLANG": "clang++-22"}
        self.call("racegate", "c++", "-O2", SUBJECT, "-o", "program", env=environment)
        self.call("readelf", "-p.comment", "program", says="clang version 22")
        self.both_ways("./program")

    def test_users_thread_sanitizer_flag(self):
        program = subject("-fsanitize=thread")
        self.both_ways(program)
        self.assertNotIn(GCC_WARNING, self.gate(program, "clean").stderr)
        self.assertNotIn("__sanitizer", self.call("nm", program).stdout)
        feature = "__has_feature(thread_sanitizer)"
        self.assertEqual(
            self.cc("-fsanitize=thread", "-xc", "-E", "-P", "-", input=feature).strip(), "1"
        )

    def test_objects_from_gcc(self):
        compile_flags, link_flags = (
            shlex.split(self.call("racegate", "gcc-flags", step).stdout)
            for step in ["--compile", "--link"]
        )
        self.call("g++", "-O2", "-Werror", *compile_flags, "-c", SUBJECT)
        self.call("g++", "-fsanitize=thread", *link_flags, "subject.o", "-o", "by_gcc")
        self.call("ar", "rcs", "libsubject.a", "subject.o")
        self.call("racegate", "c++", "-fsanitize=thread", "-L.", "-lsubject", "-o", "by_us")
        for program in ["./by_gcc", "./by_us"]:
            self.assertEqual(self.needed(program)[0], RUNTIME)
            self.assertNotIn("tsan", " ".join(self.needed(program)))
            self.both_ways(program)
            self.gate(program, "clean", says=GCC_WARNING)


class GoogleTest(CompileTest):
    def test_names_and_death_tests(self):
        self.call("racegate", "c++", HERE / "suite.cc", "-lgtest_main", "-lgtest", "-o", "suite")
        for style in ["fast", "threadsafe"]:
            flags = ["./suite", f"--gtest_death_test_style={style}"]
            self.gate(*flags, "--gtest_filter=-*Racy*", says="PASSED  ] 2 tests")
            done = self.gate(*flags, status=FINDINGS, says="PASSED  ] 4 tests")
            self.assertEqual(self.kinds(), ["race", "race"])
            for name in ["Counter.Racy", "CounterDeathTest.RacyThenDies"]:
                self.assertIn(f"--gtest_filter={name}", done.stderr)


if __name__ == "__main__":
    support.main(prefix_name="a prefix, für Tests")
