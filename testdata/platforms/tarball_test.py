#!/usr/bin/env python3
"""Uses the tarball with the oldest and the newest glibc, and with each clang that is named.

tarball_test.py LAYOUT CLANG...
"""

import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

WORKSPACE = Path.cwd()
HERE = Path(__file__).absolute().parent
LAYOUT, CLANGS = sys.argv[1], sys.argv[2:]


def unpack(scratch):
    command = ["tools/package", f"--built=tools/{LAYOUT}", scratch]
    tarball = subprocess.check_output(command, text=True).splitlines()[-1]
    subprocess.run(["tar", "-xzf", tarball, "-C", scratch], check=True)
    return tarball.removesuffix(".tar.gz")


_unpacked = tempfile.TemporaryDirectory()
os.environ["RACEGATE_PREFIX"] = unpack(_unpacked.name)
sys.path.append(str(Path("testdata/programs/command").absolute()))

import platforms  # noqa: E402
import support  # noqa: E402
from platforms import GLIBCS, HOST  # noqa: E402
from support import FINDINGS, SCRATCH  # noqa: E402

GLIBC_LIBRARIES = re.compile(r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux-.*")
CALLS_IT = "char {0}(void);\nint main(void) {{ return {0}(); }}\n"
ASSEMBLY = {
    "x86_64": ".globl Store\nStore:\n movl $1, (%rdi)\n ret\n",
    "aarch64": ".globl Store\nStore:\n str wzr, [x0]\n ret\n",
}
STORES_TWICE = """
#include <pthread.h>
void* Store(void*);
int words[2];
int main(int argc, char** argv) {
  pthread_t thread;
  pthread_create(&thread, 0, Store, &words[0]);
  Store(&words[argc > 1 ? 0 : 1]);
  return pthread_join(thread, 0);
}
"""


def as_it_comes(clang):
    return {"RACEGATE_CLANG": str(platforms.fetched(f"clang-{clang}") / "bin/clang")}


@functools.cache
def prefix_on(glibc):
    """Returns a copy of the unpacked tarball whose programs start with that glibc's loader."""
    prefix = SCRATCH / f"on-{glibc}"
    shutil.copytree(support.BUILT, prefix, symlinks=True)
    loader = platforms.loader(glibc)
    for program in ["bin/racegate", "lib/racegate/racegate-as"]:
        flags = ["--set-interpreter", loader, "--force-rpath", "--set-rpath", loader.parent]
        subprocess.run(["patchelf", *flags, prefix / program], check=True)
    return prefix


class Platform(support.CommandTest):
    def use(self, clang, glibc):
        self.racegate = prefix_on(glibc) / "bin/racegate"
        self.environment = {"RACEGATE_CLANG": platforms.compiler(clang, glibc, SCRATCH)}

    def racegate_says(self, *words, **options):
        return self.call(self.racegate, *words, env=self.environment, **options)

    def both_ways(self, *command, says=""):
        self.racegate_says("run", "--", *command, says=says)
        self.racegate_says("run", "--", *command, "racy", status=FINDINGS)

    def scenarios(self, *words):
        runner = WORKSPACE / "testdata/harness/run_scenarios.py"
        prefix = f"--prefix={self.racegate.parents[1]}"
        flags = ["--flag=-std=c++20", "--flag=-ldl", "--flag=-lrt"]
        self.call(runner, prefix, *flags, *words, env=self.environment, cwd=WORKSPACE)


class Tarball(Platform):
    def test_needs_only_the_oldest_glibc(self):
        files = [path for path in support.BUILT.rglob("*") if path.is_file()]
        binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
        self.assertGreaterEqual(len(binaries), 6 + len(CLANGS))
        for path in binaries:
            text = self.call("readelf", "--dynamic", "--version-info", "--wide", path).stdout
            for library in re.findall(r"Shared library: \[(.*)\]", text):
                self.assertRegex(library, GLIBC_LIBRARIES, path)
            for version in re.findall(r"Name: (\S+) +Flags", text):
                self.assertLessEqual(int(version.split(".")[1]), 28, f"{path} needs {version}")

    def test_doctor(self):
        for clang in CLANGS:
            for glibc in GLIBCS:
                self.use(clang, glibc)
                output = self.racegate_says(
                    "doctor", "--host-only", says=f"is clang {clang}"
                ).stdout
                self.assertIn(f"passes, on glibc {glibc}", output)

    def test_condas_clang_as_it_comes(self):
        for clang in CLANGS:
            self.call("racegate", "doctor", env=as_it_comes(clang))

    def test_loader(self):
        for glibc in GLIBCS:
            self.use(CLANGS[0], glibc)
            self.racegate_says("cc", "-O1", "-pthread", HERE / "loader.c", "-ldl", "-o", "program")
            self.both_ways("./program", says=f"on glibc {glibc}")
            self.racegate_says("run", "--explore=5", "./program")

    def test_built_on_the_oldest_glibc_and_run_on_this_machines(self):
        self.racegate, self.environment = support.BUILT / "bin/racegate", as_it_comes(CLANGS[-1])
        self.scenarios(HERE / "glibc_calls.cc")

    def test_aarch64(self):
        if HOST == "aarch64":
            return self.test_loader()
        for glibc in GLIBCS:
            root = platforms.sysroot(glibc, "aarch64")
            # The C library is that of the sysroot, and the rest is Debian's.
            flags = ["--target=aarch64-linux-gnu", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64"]
            flags += ["-nostdlibinc", "-isystem", root / "usr/include", f"-Wl,--sysroot={root}"]
            flags += [f"-Wl,-rpath-link,{root}/lib64", "-static-libgcc", "-O1", "-pthread"]
            self.racegate = prefix_on(glibc) / "bin/racegate"
            self.environment = as_it_comes(CLANGS[-1])
            self.racegate_says("cc", *flags, HERE / "loader.c", "-ldl", "-o", "program")
            self.both_ways("qemu-aarch64", "-L", root, "./program", says=f"on glibc {glibc}")

    def test_assembly_file(self):
        self.use(CLANGS[0], GLIBCS[0])
        Path("store.S").write_text(ASSEMBLY[HOST] + '.section .note.GNU-stack,"",@progbits\n')
        Path("main.c").write_text(STORES_TWICE)
        self.racegate_says("cc", "-pthread", "main.c", "store.S", "-o", "program")
        self.both_ways("./program")

    def test_a_program_links_only_if_its_glibc_has_the_function(self):
        for glibc, status in zip(GLIBCS, [1, 0], strict=True):
            self.use(CLANGS[0], glibc)
            for name in ["strlcpy", "arc4random_buf", "closefrom", "epoll_pwait2", "sem_clockwait"]:
                Path("probe.c").write_text(CALLS_IT.format(name))
                self.racegate_says("cc", "-w", "-pthread", "probe.c", status=status)

    def test_calls_on_the_oldest_glibc(self):
        self.use(CLANGS[0], GLIBCS[0])
        self.scenarios(HERE / "glibc_calls.cc", "testdata/programs/sync/buffers.cc")

    def test_calls_on_the_newest_glibc(self):
        self.use(CLANGS[-1], GLIBCS[-1])
        sources = [HERE / "glibc_calls.cc", HERE / "later_calls.cc"]
        self.scenarios(*sources, "testdata/programs/sync/buffers.cc")


if __name__ == "__main__":
    support.main()
