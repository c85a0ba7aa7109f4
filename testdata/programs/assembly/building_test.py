#!/usr/bin/env python3
"""What racegate cc refuses to assemble, and which modules its assembly makes instrumented."""

import sys
from pathlib import Path

sys.path.append(str(Path("testdata/programs/command").absolute()))

import support  # noqa: E402
from support import NO_VERDICT, ON_ARM, CommandTest  # noqa: E402

TARGET = "--target=aarch64-linux-gnu"
QEMU = [] if ON_ARM else ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]

# The word encodes a load. With no label after it, it looks like the way into the nop.
TABLE = "adr x9, table; b 1f; table: .word 0xf9400020; {label} nop; 1: ldr w9, [x9]"
SOURCES = {
    "file.s": "{text}\n",
    "scope.c": 'asm("{text}");\n',
    "statement.c": 'void f(void) {{ asm volatile("{text}" ::: "x9"); }}\n',
}


class Building(CommandTest):
    def test_changed_data_is_refused(self) -> None:
        for name, source in SOURCES.items():
            command = ["racegate-cc", TARGET, "-c", name, "-o", f"{name}.o"]
            Path(name).write_text(source.format(text=TABLE.format(label="")))
            self.call(*command, status=1, says="would change its data at table")
            self.assertFalse(Path(f"{name}.o").exists())
            Path(name).write_text(source.format(text=TABLE.format(label="2:")))
            self.call(*command)

    def check_library(self, flags: list[str], runner: list[str], loader: str) -> None:
        Path("only.S").write_text(
            '.globl f\n.type f, %function\nf: ret\n.section .note.GNU-stack,"",%progbits\n'
        )
        Path("main.c").write_text("void f(void);\nint main(void) { f(); }\n")
        self.call("racegate-cc", *flags, "-shared", "only.S", "-o", "libonly.so")
        self.call("racegate-cc", *flags, "main.c", "-L.", "-lonly", f"-Wl,-rpath,{self.folder}")
        program = ["--", *runner, "./a.out"]
        self.gate("--require-instrumented", "libonly.so", *program)
        self.gate("--require-instrumented", loader, *program, status=NO_VERDICT)

    def test_library_of_aarch64_assembly(self) -> None:
        self.check_library([TARGET], QEMU, "ld-linux-aarch64.so.1")

    def test_library_of_host_assembly(self) -> None:
        self.check_library([], [], "ld-linux-aarch64.so.1" if ON_ARM else "ld-linux-x86-64.so.2")


if __name__ == "__main__":
    support.main()
