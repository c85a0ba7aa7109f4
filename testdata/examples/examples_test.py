#!/usr/bin/env python3
"""Takes the example project through a team's first week, with each build system."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

sys.path.append(str(Path("testdata/programs/command").absolute()))

import support  # noqa: E402
from gate import emulator  # noqa: E402
from support import FINDINGS, CommandTest  # noqa: E402

EXAMPLE = Path("testdata/examples/kernels").absolute()
BAZEL = Path("tools/bazel").resolve()
COMPILERS = ["CC=racegate-cc", "CXX=racegate-c++"]
BASELINE = "racegate.baseline"
BAZEL_TESTS_FAILED = 3

# Debian's Bazel would download these.
OFFLINE = """
load("@racegate_sources//tools/third_party:repositories.bzl", "racegate_repositories")
racegate_repositories()
"""

SHARDED_SUITE = """
cc_test(name = "suite", srcs = ["suite.cc"], shard_count = 2,
        linkopts = ["-lgtest_main", "-lgtest"])
"""


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text, name
    Path(name).write_text(text.replace(old, new))


def plant(*names):
    """Makes kernels write one element past their windows."""
    for name in names:
        edit(name, "i < end", "i <= end")


def mend(*names):
    for name in names:
        edit(name, "i <= end", "i < end")


class Example(CommandTest):
    def setUp(self):
        super().setUp()
        shutil.copytree(EXAMPLE, "project", copy_function=shutil.copyfile)
        os.chdir("project")

    def finds_each(self, check):
        """`check` builds and gates, and takes the kernels in which it is to find a race."""
        check()
        plant("square.cc", "halve.cc", "negate.c")
        check("square.cc", "halve.cc", "negate.c")

    def first_week(self, check):
        plant("square.cc")
        check("square.cc")
        self.call("racegate", "baseline", "out", "-o", BASELINE)
        check()
        plant("halve.cc", "negate.c")
        check("halve.cc", "negate.c")
        mend("square.cc", "halve.cc", "negate.c")
        check()

    def checker(self, build, test):
        def check(*racy):
            self.call(*build)
            done = self.gate(f"--baseline={BASELINE}", *test, status=FINDINGS if racy else 0)
            self.names_only(racy, done.stderr)

        return check

    def names_only(self, racy, output):
        self.assertEqual(len(self.report()["findings"]), len(racy), output)
        for name in racy:
            self.assertIn(f"{name}:4", output)


class CMake(Example):
    def configure(self, *words):
        self.call(*words, "-S.", "-Bbuild")
        return self.checker(["cmake", "--build", "build"], ["ctest", "--test-dir", "build", "-j3"])

    def test_compiler_variables(self):
        self.first_week(self.configure("env", *COMPILERS, "cmake", "-DCMAKE_BUILD_TYPE=Release"))

    def test_compiler_variables_with_lto(self):
        lto = "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON"
        self.finds_each(self.configure("env", *COMPILERS, "cmake", lto))

    def test_find_package_with_clang_and_lto(self):
        clang = ["env", "CC=clang-19", "CXX=clang++-19"]
        flags = ["-DRACEGATE=ON", "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON"]
        self.finds_each(self.configure(*clang, "cmake", *flags, "-DCMAKE_BUILD_TYPE=MinSizeRel"))

    def test_find_package_with_gcc(self):
        self.finds_each(self.configure("env", "CC=gcc", "CXX=g++", "cmake", "-DRACEGATE=ON"))

    def test_cross_build(self):
        self.finds_each(self.configure("cmake", "--toolchain=aarch64.cmake"))


class MakeAndSCons(Example):
    def test_make(self):
        self.finds_each(self.checker(["make", *COMPILERS, "CFLAGS=-O1"], ["make", "check"]))

    def test_scons(self):
        self.finds_each(self.checker(["scons", *COMPILERS], ["scons", "check"]))

    def test_scons_with_a_launcher(self):
        """The commands that the recipe for Arm Compute Library leads to."""
        target = "--target=aarch64-linux-gnu"
        compilers = [
            f"CC=racegate launch clang-19 {target}",
            f"CXX=racegate launch clang++-19 {target}",
        ]
        build = ["scons", *compilers, "CCFLAGS=-O3 -no-integrated-as -fintegrated-as"]
        check = self.checker(build, [*emulator("aarch64"), "./kernels_test", "halve"])
        check()
        plant("halve.cc")
        check("halve.cc")


class Meson(Example):
    def configure(self, *flags):
        self.call("env", *COMPILERS, "meson", "setup", "build", *flags)
        test = ["meson", "test", "-Cbuild", "--no-rebuild"]
        return self.checker(["meson", "compile", "-Cbuild"], test)

    def test_native_build(self):
        self.finds_each(self.configure())

    def test_cross_build(self):
        self.finds_each(self.configure("--cross-file=aarch64.ini"))


class Configure(Example):
    def test_automake_and_libtool(self):
        self.call("autoreconf", "--install")
        os.mkdir("build")
        self.call("../configure", *COMPILERS, cwd="build")
        self.finds_each(self.checker(["make", "-Cbuild"], ["make", "-Cbuild", "check"]))


class Bazel(Example):
    def setUp(self):
        super().setUp()
        os.environ.setdefault("HOME", str(self.folder))
        self.startup = [BAZEL, "--nohome_rc", f"--output_base={self.folder}/base"]
        self.addCleanup(subprocess.run, [*self.startup, "shutdown"], capture_output=True)
        with open("WORKSPACE", "a") as workspace:
            sources = BAZEL.parents[1]
            workspace.write(f'local_repository(name = "racegate_sources", path = "{sources}")')
            workspace.write(OFFLINE)
        # By hand, since it builds racegate again: --test_env=RACEGATE_GIT_URL=...
        if url := os.environ.get("RACEGATE_GIT_URL"):
            edit("WORKSPACE", 'path = "/usr/share/racegate"', f'remote = "{url}", branch = "main"')
            load = 'load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")'
            edit("WORKSPACE", "local_repository(\n", f"{load}\ngit_repository(\n")
        else:
            edit("WORKSPACE", "/usr/share", f"{support.SCRATCH}/prefix/share")

    def bazel_test(self, *flags, target="//...", **options):
        flags += ("--experimental_repository_disable_download", "--nosandbox_debug")
        done = self.call(*self.startup, "test", *flags, "--test_output=errors", target, **options)
        shutil.rmtree("out", ignore_errors=True)
        for outputs in Path("bazel-testlogs").resolve().rglob("test.outputs"):
            if (archive := outputs / "outputs.zip").exists():
                zipfile.ZipFile(archive).extractall(f"out/{outputs.parent}")
            else:
                shutil.copytree(outputs, f"out/{outputs.parent}")
        return done

    def check(self, *racy, config="racegate"):
        self.bazel_test(f"--config={config}", status=BAZEL_TESTS_FAILED if racy else 0)
        status = FINDINGS if racy else 0
        self.call("racegate", "report", "--format=json", "-o", "report.json", "out", status=status)
        self.names_only(racy, self.call("racegate", "report", "out", status=status).stdout)
        for report in Path("out").rglob("report.json"):
            self.assertNotRegex(report.read_text(), "sandbox/|execroot/")

    def report(self):
        return super().report(".")

    def test_first_week(self):
        self.first_week(self.check)
        self.bazel_test("--config=racegate", says="Executed 0 out of 3 tests")
        plant("negate.c")
        self.check("negate.c", config="racegate_aarch64")

        # With the same server, since starting one is most of the cost.
        shutil.copyfile(support.HERE / "suite.cc", "suite.cc")
        with open("BUILD", "a") as build:
            build.write(SHARDED_SUITE)
        self.bazel_test("--config=racegate", target=":suite", status=BAZEL_TESTS_FAILED)
        self.assertEqual(len(list(Path("out").glob("**/suite/**/report.json"))), 2)
        merged = self.call("racegate", "report", "out", status=FINDINGS).stdout
        self.assertIn("Counter.Racy", merged)
        self.assertIn("CounterDeathTest.RacyThenDies", merged)


if __name__ == "__main__":
    support.main()
