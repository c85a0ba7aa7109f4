#!/usr/bin/env python3
"""Compares the accesses that reach the race check with those that a QEMU plugin sees.

Each program runs by itself with the plugin, and then patched under a runtime that only logs. The
comparison is by instruction, by kind and by byte, on the program's variables, heap and stack.
"""

import collections
import os
import re
import shutil
import struct
import sys
from pathlib import Path

sys.path.append(str(Path("testdata/programs/command").absolute()))

import support  # noqa: E402
from support import ON_ARM, CommandTest, Word  # noqa: E402

HERE = Path(__file__).absolute().parent
ARM64 = Path("/" if ON_ARM else os.environ["RACEGATE_ARM64_ROOT"])
LIBRARIES = ARM64 / "usr/lib/aarch64-linux-gnu"
# QEMU 7.2 hides most of SVE's accesses from plugins.
EMULATOR = ("qemu-aarch64", "-cpu", "neoverse-n1", "-L", "/usr/aarch64-linux-gnu")
WRAPPED = ["malloc", "calloc", "realloc", "memalign", "free"]
STACK = range(0x20000000, 0x20800000)
# These lie otherwise under racegate, which has thread-local variables too.
THREAD_LOCALS = range(STACK.stop, 0x21000000)

# The bytes of each line, by the instruction, whether it writes, and the line's address.
Log = dict[tuple[int, int, int], int]


class Program:
    """What objdump says of a program."""

    def __init__(self, listing: str, headers: str) -> None:
        self.text: dict[int, str] = {}
        self.helpers: set[int] = set()
        function = ""
        for line in listing.splitlines():
            if match := re.match(r" +([0-9a-f]+):\t(.*)", line):
                self.text[int(match[1], 16)] = f"{match[2]} in {function}".replace("\t", " ")
                if function.startswith("<__aarch64_"):
                    self.helpers.add(int(match[1], 16))
            elif line.endswith(">:"):
                function = line.split()[1].rstrip(":")
        data = re.search(r" \.data +\w+ +(\w+)", headers)
        assert data
        self.first_variable = int(data[1], 16)

    def read(self, path: str) -> Log:
        log = {}
        for key, mask in struct.iter_unpack("<QQ", Path(path).read_bytes()):
            if not key:
                continue
            instruction, writes, line = key >> 32 & ~1, key >> 32 & 1, key & 0xFFFFFFFF
            if line >= self.first_variable and line not in THREAD_LOCALS:
                log[instruction, writes, line] = mask
        os.remove(path)
        return {key: mask for key, mask in log.items() if key[0] in self.text}

    def is_call(self, instruction: int) -> bool:
        """Such a site stands for what libc does, or for an outline atomic."""
        return re.match(r"b(l|r|lr)? ", self.text[instruction]) is not None

    def may_be_private(self, instruction: int, line: int) -> bool:
        """A frame whose address is never taken needs no check."""
        return line in STACK and re.search(r"\[(sp|x29)\b", self.text[instruction]) is not None


def differences(program: Program, touched: Log, announced: Log, each_statement: bool) -> list[str]:
    """Unless `each_statement`, one instruction may stand for another on the same bytes."""
    covered: dict[tuple[int, int], int] = collections.defaultdict(int)
    faults: collections.Counter[str] = collections.Counter()
    for (instruction, writes, line), mask in announced.items():
        for kind in {0, writes}:
            covered[kind, line] |= mask
        if mask & ~touched.get((instruction, writes, line), 0) and not program.is_call(instruction):
            faults[f"announces too much: {instruction:x} {program.text[instruction]}"] += 1
    for (instruction, writes, line), mask in touched.items():
        is_helper = instruction in program.helpers
        if is_helper and program.text[instruction].startswith("ldrb "):
            continue  # It asks whether there is LSE.
        own = announced.get((instruction, writes, line), 0) | announced.get(
            (instruction, 1, line), 0
        )
        known = own if each_statement and not is_helper else covered[writes, line]
        if mask & ~known and not program.may_be_private(instruction, line):
            faults[f"announces too little: {instruction:x} {program.text[instruction]}"] += 1
    return [f"{fault}, on {count} lines" for fault, count in faults.items()]


class WholePrograms(CommandTest):
    def compare(self, compiler: list[str], *inputs: Word, least: int, stripped: bool) -> None:
        runtime = Path(str(shutil.which("racegate"))).parents[1] / "lib/racegate/aarch64"
        (runtime / "libracegate_rt.so").unlink()
        shutil.copy(HERE / "logging/aarch64/libracegate_rt.so", runtime)
        harness = ["-O2", "-fPIC", "-shared", HERE / "fixed_memory.c", "-o", "libfixed.so"]
        self.call("aarch64-linux-gnu-gcc", *harness)
        linking = [f"-Wl,--wrap={name}" for name in WRAPPED]
        linking += ["-no-pie", "-L.", "-lfixed", f"-Wl,-rpath,{self.folder}", "-lm"]
        self.call(*compiler, *inputs, *linking, "-o", "program")
        objdump = ["aarch64-linux-gnu-objdump", "program"]
        program = Program(
            self.call(*objdump, "-d", "-j.text", "--no-show-raw-insn").stdout,
            self.call(*objdump, "-h").stdout,
        )
        if stripped:
            self.call("aarch64-linux-gnu-strip", "program")

        output = self.call(*EMULATOR, "-plugin", HERE / "qemu_plugin.so", "./program").stdout
        touched = program.read("touched.log")
        for options in [["--every-statement"], []]:
            done = self.gate(*options, "--trust", "libfixed.so", "--", *EMULATOR, "./program")
            self.assertEqual(done.stdout, output)
            announced = program.read("announced.log")
            sites = len({instruction for instruction, _, _ in announced})
            print(f"{sites} sites announce {len(announced)} lines, of {len(touched)} touched")
            faults = differences(program, touched, announced, each_statement=bool(options))
            self.assertFalse(faults, f"{options}: {len(faults)} faults\n" + "\n".join(faults[:40]))
            self.assertGreater(sites, least)

    def test_zstd(self) -> None:
        inputs = [HERE / "compress.c", LIBRARIES / "libzstd.a"]
        self.compare(["aarch64-linux-gnu-gcc", "-O2"], *inputs, least=1000, stripped=False)

    def test_x264_stripped(self) -> None:
        compiler = ["aarch64-linux-gnu-gcc", "-O2", f"-idirafter{ARM64}/usr/include"]
        inputs = [HERE / "encode_video.c", LIBRARIES / "libx264.a"]
        self.compare(compiler, *inputs, least=5000, stripped=True)

    def test_containers_built_by_clang(self) -> None:
        compiler = ["clang++-19", "--target=aarch64-linux-gnu", "-O3", "-static-libstdc++"]
        self.compare(compiler, HERE / "containers.cc", least=100, stripped=False)


if __name__ == "__main__":
    support.main()
