#!/usr/bin/env python3
"""Finds the names that glibc's headers give to functions that racegate describes.

A call under a name that the runtime does not know would go unchecked.
"""

import re
import sys
from pathlib import Path

sys.path.append(str(Path("testdata/programs/command").absolute()))

import platforms  # noqa: E402
import support  # noqa: E402

# Between them, these switch on each kind of renaming.
DIALECTS = [
    "-std=gnu89 -D_GNU_SOURCE",
    "-std=c99 -D_XOPEN_SOURCE=700",
    "-std=gnu2x -D_GNU_SOURCE",
    "-std=gnu2x -D_GNU_SOURCE -D_FORTIFY_SOURCE=2",
    "-std=gnu2x -D_GNU_SOURCE -D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS=64",
]
NOT_FOR_PROGRAMS = {"regexp.h", "varargs.h", "vm86.h", "elf.h"}
DIRECTIVES = re.compile(r"__(attribute|asm|extension|typeof)__|if|sizeof|return")


def renamings(text):
    """Yields each function of preprocessed headers with a symbol that a call of it may reach."""
    labels = {}
    for declaration in re.finditer(r'(\w+) \([^;{}]*?__asm__ \(((?:"\w*" ?)+)\)', text):
        labels[declaration[1]] = re.sub('[" ]', "", declaration[2])
    yield from labels.items()
    for inline in re.finditer(r"__gnu_inline__\)\)([^;{}]*)\{((?:[^{}]|\{[^{}]*\})*)\}", text):
        head = re.sub(r"__attribute__ \(\((?:[^()]|\([^()]*\))*\)\)", "", inline[1])
        name = re.search(r"(\w+) \(", head)[1]
        for callee in re.findall(r"\breturn (?:\([\w ]+\) )?(\w+) \(", inline[2]):
            if callee.startswith("__builtin___") or not callee.startswith("__builtin_"):
                callee = callee.removeprefix("__builtin_")
                if not DIRECTIVES.fullmatch(callee):
                    yield name, labels.get(callee, callee)


class Renamings(support.CommandTest):
    def described(self):
        runtime = support.BUILT / f"lib/racegate/{platforms.HOST}/libracegate_rt.so"
        lines = self.call("nm", "-D", "--defined-only", runtime).stdout.splitlines()
        return {line.split()[-1].split("@")[0].removeprefix("__racegate_call_") for line in lines}

    def found_in(self, root):
        folders = [root / "usr/include", root / f"usr/include/{platforms.HOST}-linux-gnu"]
        # The fetched glibc has no other library's headers among its own.
        own = platforms.sysroot(platforms.GLIBCS[-1]) / "usr/include"
        headers = [
            str(path.relative_to(own))
            for pattern in ["*.h", "sys/*.h", "arpa/inet.h", "net/if.h"]
            for path in sorted(own.glob(pattern))
            if path.name not in NOT_FOR_PROGRAMS
        ]
        source = "".join(
            f"#include <{name}>\n"
            for name in headers
            if any((folder / name).exists() for folder in folders)
        )
        found = set()
        for dialect in DIALECTS:
            flags = [f"--sysroot={root}", "-O2", "-w", *dialect.split()]
            text = self.call("gcc", *flags, "-E", "-P", "-xc", "-", input=source).stdout
            text = re.sub(r"\s*\(", " (", re.sub(r"\s+", " ", text)).replace("( (", "((")
            found |= set(renamings(text))
        return found

    def check(self, root, *examples):
        found, described = self.found_in(root), self.described()
        self.assertLessEqual(set(examples), found)
        unknown = [
            f"{name} becomes {symbol}"
            for name, symbol in sorted(found)
            if name in described and symbol not in described
        ]
        self.assertEqual(unknown, [])

    def test_oldest_glibc(self):
        self.check(platforms.sysroot("2.28"), ("stat", "__xstat"), ("sscanf", "__isoc99_sscanf"))

    def test_newest_glibc(self):
        examples = [("atoi", "__isoc23_strtol"), ("strlcpy", "__strlcpy_chk"), ("open", "open64")]
        self.check(platforms.sysroot("2.39"), *examples)

    def test_this_machines_glibc(self):
        self.check(Path("/"), ("memcpy", "__memcpy_chk"))


if __name__ == "__main__":
    support.main()
