#!/usr/bin/python3 -B
"""A finding names its test under each framework, and its rerun line runs that test alone."""

import os
import sys
import unittest
from pathlib import Path

from support import FINDINGS, HERE, ON_ARM, CommandTest, Word, main

FILL = HERE / "names/fill.c"
CASES = HERE / "names/cases.cc"
CATCH2 = os.environ.get("RACEGATE_CATCH2_ROOT")
RAGGED = 'ragged, with [odd] "marks" and a \\'

PYTEST_FILE = """
import ctypes, pytest

@pytest.mark.parametrize("overlap", [0, 1], ids=["even split", "ragged (split)"])
def test_fill(overlap):
    assert ctypes.CDLL(__file__.replace("test_fill.py", "libfill.so")).fill_halves(overlap)

def test_last():
    test_fill(0)
"""

CMAKE_LISTS = """
cmake_minimum_required(VERSION 3.21)
project(fill NONE)
enable_testing()
add_test(NAME even COMMAND ${CMAKE_SOURCE_DIR}/fill 0)
add_test(NAME "ragged (c++)" COMMAND ${CMAKE_SOURCE_DIR}/fill 1)
add_test(NAME scripted COMMAND sh -c "\\"$0\\" 1; true" ${CMAKE_SOURCE_DIR}/fill)
add_subdirectory(inner)
"""

CMAKE_INNER = """
foreach(overlap 0 1)
  add_test(NAME set.${overlap} COMMAND ${CMAKE_SOURCE_DIR}/fill)
  set_tests_properties(set.${overlap} PROPERTIES ENVIRONMENT "OTHER=1;OVERLAP=${overlap}")
endforeach()
"""

MESON_BUILD = """
project('fill')
fill = find_program('fill')
test('even', fill, args: ['0'])
test('ragged split', fill, args: ['1'])
test('set 0', fill, env: ['OVERLAP=0'])
test('set 1', fill, env: ['OVERLAP=1'])
"""


class Names(CommandTest):
    def reruns(self, *command: Word) -> dict[str, str]:
        """Returns the command of each test that races."""
        self.gate("--", *command, status=FINDINGS)
        self.assertEqual(self.report()["gaps"], [])
        occurrences = [each for f in self.report()["findings"] for each in f["occurrences"]]
        self.frameworks = {each.get("framework") for each in occurrences}
        return {each.get("test", ""): each["command"] for each in occurrences}

    def check(self, framework: str, racing: set[str], *command: Word) -> None:
        reruns = self.reruns(*command)
        self.assertEqual((set(reruns), self.frameworks), (racing, {framework}))
        for test, line in reruns.items():
            self.call("bash", "-c", f"racegate run --out out -- {line}", status=FINDINGS)
            self.assertEqual(self.report()["checked"]["tests"], [test], line)

    def build_fill(self, *flags: Word, output: str = "fill") -> None:
        self.call("racegate-cc", "-O1", "-pthread", *flags, FILL, "-o", output)

    def test_doctest(self) -> None:
        self.build_fill("-c", output="fill.o")
        self.call("racegate-c++", "-DDOCTEST", CASES, "fill.o", "-o", "cases")
        self.check("doctest", {RAGGED, "a fixture"}, "./cases", "-tc=*a*", "--no-version")

    def test_prebuilt_catch2(self) -> None:
        self.build_fill("-c", output="fill.o")
        self.call("racegate-c++", CASES, "fill.o", "-lCatch2WithMain", "-o", "cases")
        self.check("catch2", {RAGGED, "a fixture"}, "./cases", "--order", "lex", "-s", "*a*")

    @unittest.skipUnless(CATCH2, "install micromamba, which fetches Catch2 3")
    def test_catch2_3(self) -> None:
        self.build_fill("-c", output="fill.o")
        flags = [f"-I{CATCH2}/include", f"-L{CATCH2}/lib", f"-Wl,-rpath,{CATCH2}/lib"]
        flags += ["-lCatch2Main", "-lCatch2", "-Wl,--allow-shlib-undefined"]
        self.call("racegate-c++", CASES, "fill.o", *flags, "-o", "cases")
        self.check("catch2", {RAGGED, "a fixture"}, "./cases", "--order", "lex", "-s", "*a*")

    def test_pytest_in_a_virtual_environment(self) -> None:
        Path("project/tests").mkdir(parents=True)
        Path("project/pytest.ini").write_text("")
        Path("project/tests/test_fill.py").write_text(PYTEST_FILE)
        self.build_fill("-shared", "-fPIC", output="project/tests/libfill.so")
        Path("python").symlink_to(sys.executable)
        ragged = "tests/test_fill.py::test_fill[ragged (split)]"
        self.check("pytest", {ragged}, "./python", "-m", "pytest", "-q", "project/tests")
        self.assertEqual(self.report()["runs"][0]["command"][0], f"{self.folder}/python")

    def test_ctest(self) -> None:
        self.build_fill("-DPROGRAM")
        Path("inner").mkdir()
        Path("CMakeLists.txt").write_text(CMAKE_LISTS)
        Path("inner/CMakeLists.txt").write_text(CMAKE_INNER)
        self.call("cmake", "-B", "my build")
        racing = {"ragged (c++)", "scripted", "set.1"}
        self.check("ctest", racing, "ctest", "--test-dir", "my build", "-j", "3")

    def test_meson(self) -> None:
        self.build_fill("-DPROGRAM")
        Path("meson.build").write_text(MESON_BUILD)
        self.call("meson", "setup", "build")
        self.check("meson", {"ragged split", "set 1"}, "meson", "test", "-C", "build")

    def test_any_other_framework(self) -> None:
        self.build_fill("-DOWN_FRAMEWORK")
        self.check("other", {"ragged"}, "./fill")

    def test_the_rerun_line_keeps_a_link_and_a_directory(self) -> None:
        self.build_fill("-DPROGRAM")
        Path("bin").mkdir()
        Path("bin/linked").symlink_to("../fill")
        line = f"{self.folder}/bin/linked 1"
        self.assertEqual(self.reruns("bin/linked", "1"), {"": line})
        self.assertEqual(self.reruns("env", "PATH=bin", "linked", "1"), {"": line})
        elsewhere = {"": f"env -C {self.folder}/bin {line}"}
        self.assertEqual(self.reruns("sh", "-c", "cd bin && ./linked 1"), elsewhere)

    @unittest.skipIf(ON_ARM, "needs no emulator")
    def test_the_rerun_line_keeps_the_emulator_s_options(self) -> None:
        self.build_fill("-DPROGRAM", "--target=aarch64-linux-gnu")
        words = ["qemu-aarch64", "-cpu", "max,sve256=on", "-L", "/usr/aarch64-linux-gnu"]
        words += [f"{self.folder}/fill", "1"]
        self.assertEqual(self.reruns(*words), {"": " ".join(words)})


if __name__ == "__main__":
    main()
