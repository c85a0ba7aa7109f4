#!/usr/bin/env python3
"""What a report says of frames in machine code, and that relinking keeps its fingerprints."""

import re
import sys
from pathlib import Path
from typing import Any

sys.path.append(str(Path("testdata/programs/command").absolute()))

import support  # noqa: E402
from support import FINDINGS, ON_ARM, CommandTest  # noqa: E402

HERE = Path(__file__).absolute().parent
DRIVER, FRAMES = HERE / "frames_driver.c", HERE / "frames.S"
EMULATOR = () if ON_ARM else ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")
GCC = ("aarch64-linux-gnu-gcc", "-O2", "-fPIC")
STORE = "str q0, [x0], #16"

# Moves the code, the data and the thread-local variables of what is linked after it.
FILLER = """
int filler_data[1500] = {1};
__thread int filler_local[40] = {1};
int Filler(int i) { asm(".fill 1111, 4, 0xd503201f"); return filler_data[i] + filler_local[i]; }
"""


class Frames(CommandTest):
    def stack(self, kernel: str, *, says: str = "") -> list[Any]:
        """Returns the frames of a racing access. The clean twin must pass."""
        self.gate(*EMULATOR, "./program", kernel, "clean")
        self.gate(*EMULATOR, "./program", kernel, "racy", status=FINDINGS, says=says)
        report = self.report()
        (finding,) = report["findings"]
        stack = report["stacks"][finding["occurrences"][0]["race"]["later"]["stack"]]
        return [report["frames"][index] for index in stack]

    def link(self, *flags: str) -> None:
        self.call(*GCC, "-rdynamic", *flags, DRIVER, FRAMES, "-o", "program")

    def test_instruction_and_its_place(self) -> None:
        self.link()
        frame, caller = self.stack("Sized", says=f"=> {STORE}")[:2]
        self.assertEqual((frame["function"], frame["function_offset"]), ("Sized", 4))
        self.assertEqual((frame["module"], frame["instruction"]), ("program", STORE))
        self.assertNotIn("instruction", caller)
        listing = self.call("aarch64-linux-gnu-objdump", "-d", "program").stdout
        self.assertRegex(listing, rf" {frame['offset'][2:]}:\t\w+ \tstr\tq0, \[x0\], #16")
        page = self.call("racegate", "report", "--format", "html", "out", status=FINDINGS).stdout
        self.assertIn(f"<pre>=&gt; {STORE}</pre>", page)
        self.assertIn("Sized+0x4", page)
        self.call("racegate", "report", "out", status=FINDINGS, says=f"=> {STORE}")

    def test_function_and_caller(self) -> None:
        stacks = {
            "Sized": ["Sized"],
            "Unsized": ["Unsized"],
            "JumpsToLabel": ["JumpsToLabel"],
            "CallsLabel": ["helper", "CallsLabel"],
            "Signs": ["Signs"],
            "SignsAndSaves": ["SignsAndSaves"],
            "ComputesWithLink": ["ComputesWithLink"],
            "KeepsLinkInRegister": ["helper", "KeepsLinkInRegister"],
        }
        for debugging in [[], ["-g"]]:
            self.link(*debugging)
            for kernel, functions in stacks.items():
                with self.subTest(kernel=kernel, debugging=debugging):
                    names = [frame.get("function") for frame in self.stack(kernel)]
                    self.assertEqual(names[: len(functions) + 1], [*functions, "RunKernel"])

    def test_fingerprints_survive_relinking(self) -> None:
        Path("filler.c").write_text(FILLER)
        bare = ["-s", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
        for flags, kernel in [([], "Unsized"), (["-s"], "first"), (bare, "first")]:
            with self.subTest(flags=flags):
                self.link(*flags)
                before = self.stack(kernel)[0]
                fingerprint = self.report()["findings"][0]["fingerprint"]
                self.call("racegate", "baseline", "out", "-o", "known")
                self.link(*flags, "-fno-reorder-functions", "filler.c")
                self.assertNotEqual(self.stack(kernel)[0]["offset"], before["offset"])
                self.assertEqual(self.report()["findings"][0]["fingerprint"], fingerprint)
                known = ["--baseline", "known", *EMULATOR, "./program"]
                self.gate(*known, kernel, "racy")
                # These two differ only in what the linker fills in.
                self.gate(*known, "second", "racy", status=FINDINGS)

    def test_baseline_that_names_offsets_in_the_module(self) -> None:
        self.link("-s")
        self.stack("first")
        results = Path("out/report.json")
        text, count = re.subn(
            r'"routine": ?"\w+",\s*"statement": ?"\w+",\s*"former_(routine": ?"\w+",\s*")former_',
            r'"\1',
            results.read_text(),
        )
        self.assertGreater(count, 0)
        results.write_text(text)
        self.call("racegate", "baseline", "out", "-o", "known")
        known = ["--baseline", "known", *EMULATOR, "./program"]
        self.gate(*known, "first", "racy")
        self.gate(*known, "second", "racy", status=FINDINGS)


if __name__ == "__main__":
    support.main()
