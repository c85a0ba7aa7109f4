#!/usr/bin/env python3
"""Builds the self-checking programs of this folder in several ways, and runs them.

Usage: programs_test.py LLVM_VERSION ProgramsTest|SmeTest
"""

import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

import toolchain
from toolchain import HOST, TESTING

VERSION = sys.argv.pop(1)


class ProgramsTest(unittest.TestCase):
    def check_forms(self, cpu, source, flags, levels=("-O0", "-O2"), sve_bytes=(0,)):
        for level in levels:
            program = toolchain.build(VERSION, cpu, [level, *flags, TESTING / source])
            for length in sve_bytes:
                with self.subTest(level=level, sve_bytes=length):
                    count = int(re.match(r"\d+", toolchain.run(cpu, program, length))[0])
                    if count == 0:
                        print(f"This processor cannot run code built with {flags}.")

    def test_neon_forms(self):
        self.check_forms("aarch64", "forms_neon.cc", [])

    def test_sve_forms(self):
        flags = ["-march=armv8.6-a+sve2+f64mm"]
        self.check_forms("aarch64", "forms_sve.cc", flags, sve_bytes=(16, 32, 64))

    def test_x86_forms(self):
        if HOST == "x86_64":
            self.check_forms(HOST, "forms_x86.cc", ["-mavx2"])
            self.check_forms(HOST, "forms_x86.cc", ["-mavx512vl", "-mavx512vbmi2"])

    def test_narrowing(self):
        variants = [("aarch64", "-O2"), ("aarch64", "-Os"), ("aarch64", "-O3 -march=armv8-a+sve")]
        if HOST == "x86_64":
            variants += [(HOST, "-O0"), (HOST, "-O1")]
        if toolchain.has_avx2():
            variants += [(HOST, "-O3 -mavx2 -ffast-math")]
        for cpu, flags in variants:
            with self.subTest(cpu=cpu, flags=flags):
                arguments = [*flags.split(), TESTING / "narrowing.cc"]
                toolchain.run(cpu, toolchain.build(VERSION, cpu, arguments))

    def test_frame_sizes(self):
        for cpu in {HOST, "aarch64"}:
            for level, most_growth in [("-O0", 32), ("-O1", 64), ("-O2", 64)]:
                arguments = [level, TESTING / "frame_sizes.cc"]
                plain = toolchain.frame_sizes([*toolchain.clang(VERSION, cpu), *arguments])
                ours = toolchain.frame_sizes(
                    [*toolchain.instrumenting_clang(VERSION, cpu), *arguments]
                )
                self.assertEqual(len(plain), 3)
                if level != "-O0":
                    del plain["AccessesOften"]  # Inline probes share values, which may be spilled.
                for function, size in plain.items():
                    with self.subTest(cpu=cpu, level=level, function=function):
                        self.assertLessEqual(ours[function], size + most_growth)

    def test_traces(self):
        host = ["-O0", "-O1", "-O3", "-Os", "-O2 -flto", "-O2 -flto=thin"]
        for cpu, flags in [
            *((HOST, flags) for flags in host),
            ("aarch64", "-O0"),
            ("aarch64", "-O2"),
        ]:
            with self.subTest(cpu=cpu, flags=flags):
                arguments = [*flags.split(), "-w", TESTING / "traces.cc", "-latomic"]
                toolchain.run(cpu, toolchain.build(VERSION, cpu, arguments))

    @unittest.skipUnless(VERSION == "19", "GoogleTest is slow to compile, and one version will do")
    def test_names_of_tests(self):
        root = Path("/usr/src/googletest/googletest")
        for library in ("libstdc++", "libc++"):
            with self.subTest(library=library):
                flags = [f"-stdlib={library}", f"-I{root}", f"-I{root}/include"]
                googletest = toolchain.plain_object(HOST, root / "src/gtest-all.cc", *flags)
                arguments = [*flags, "-O1", TESTING / "test_names.cc", googletest]
                toolchain.run(HOST, toolchain.build(VERSION, HOST, arguments))

    def test_generated_code(self):
        source = TESTING / "generated_code.cc"
        compiler = toolchain.instrumenting_clang(VERSION, "aarch64")
        code = subprocess.check_output([*compiler, "-O2", "-S", "-emit-llvm", "-o-", source])
        checker = [toolchain.tool("19", "FileCheck"), source]
        unexpected = ["--implicit-check-not=call {{void @__racegate|preserve_mostcc}}"]
        subprocess.run([*checker, *unexpected], input=code, check=True)


class SmeTest(unittest.TestCase):
    def test_sme_forms(self):
        streaming = "analyzer/runtime/assembly/streaming_aarch64.S"
        for level, lengths in [("-O0", [(16, 32)]), ("-O2", [(32, 16), (16, 64)])]:
            arguments = [level, "-march=armv9.2-a+sme2+sve2p1", TESTING / "forms_sme.cc", streaming]
            program = toolchain.build(VERSION, "aarch64", arguments)
            for sve, sme in lengths:
                cpu = f"sve-default-vector-length={sve},sme-default-vector-length={sme}"
                qemu = [os.environ["RACEGATE_QEMU"], "-cpu", f"max,sme_fa64=off,{cpu}"]
                with self.subTest(level=level, sve=sve, sme=sme):
                    subprocess.run([*qemu, "-L", "/usr/aarch64-linux-gnu", program], check=True)


if __name__ == "__main__":
    unittest.main()
