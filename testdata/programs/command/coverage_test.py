#!/usr/bin/python3 -B
"""Which lines ran in parallel: the summary, lcov's format, and --require-parallel."""

import functools
import re
import subprocess
from pathlib import Path

from support import HERE, NO_VERDICT, ON_ARM, SCRATCH, CommandTest, main

SOURCE = HERE / "coverage/kernels.cc"
QEMU = [] if ON_ARM else ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]


@functools.cache
def kernels(*flags: str) -> Path:
    """The source is a copy outside any project, so that its path in reports is whole."""
    source = SCRATCH / SOURCE.name
    source.write_text(SOURCE.read_text())
    program = SCRATCH / ("kernels" + "".join(flags))
    subprocess.run(["racegate-c++", "-pthread", *flags, source, "-o", program], check=True)
    return program


class Coverage(CommandTest):
    def lines(self, *folders: str) -> dict[int, int]:
        text = self.call("racegate", "report", "--format", "lcov", *folders).stdout
        self.assertEqual(re.findall(r"^SF:.*/(.*)", text, re.M), [SOURCE.name])
        return {int(line): int(count) for line, count in re.findall(r"^DA:(\d+),(\d)$", text, re.M)}

    def check_marks(self, *command: str | Path) -> None:
        self.gate("--", *command, "2")
        counts = self.lines("out")
        marked = {
            number: int(mark[1] == "PARALLEL")
            for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
            if (mark := re.search(r"// (SERIAL|PARALLEL)$", line))
        }
        self.assertEqual({number: counts.get(number) for number in marked}, marked)

    def test_optimized(self) -> None:
        self.check_marks(kernels("-O2"))

    def test_unoptimized_on_arm(self) -> None:
        self.check_marks(*QEMU, kernels("-O0", "--target=aarch64-linux-gnu"))

    def test_the_summary_and_genhtml_agree(self) -> None:
        summary = self.gate("--", kernels("-O2"), "2").stderr
        counts = self.lines("out")
        self.assertIn(f"ran in parallel: {sum(counts.values())} of {len(counts)} lines", summary)
        self.call("racegate", "report", "--format", "lcov", "-o", "parallel.info", "out")
        done = self.call("genhtml", "-o", "pages", "parallel.info")
        self.assertIn(f"({sum(counts.values())} of {len(counts)} lines)", done.stdout)
        self.assertEqual(done.stderr, "")

    def test_a_kernel_has_only_what_ran_in_its_windows(self) -> None:
        self.gate("--", kernels("-O2"), "2")
        found = {
            (entry["kernel"], entry["function"], entry.get("parallel", False))
            for entry in self.report()["parallel_coverage"]
            if "kernel" in entry
        }
        expected = {
            ("tiles", "Tile(int)", True),
            ("tiles", "LaunchTiles(int)", True),
            ("wholes", "Whole(int)", False),
            ("wholes", "RunWholes(int)", False),
        }
        self.assertEqual(found, expected)

    def test_a_demand(self) -> None:
        def demand(pattern: str, threads: str = "2", says: str = "") -> None:
            words = ["--require-parallel", pattern, "--", kernels("-O2"), threads]
            self.gate(*words, status=NO_VERDICT if says else 0, says=says)

        for pattern in [
            "^OnTwoThreads(",
            "OnlyCalls",
            "^Inlined(",
            "^Tile(",
            "^*nn::Blur<int>(int)$",
        ]:
            demand(pattern)
        demand("^*nn::Blur<int>(int)$", "1", says="1 function that never ran on two threads")
        demand("^BeforeAnd", says="launch: BeforeAndAfter(int) in ")
        demand("Whole(", says="Whole(int)")
        demand("kernels.cc", says="Alone(int)")
        demand("Sharpen", says="--require-parallel Sharpen matches no function")

    def test_shards_add_up(self) -> None:
        for threads in "12":
            self.call("racegate", "run", "--out", threads, "--", kernels("-O2"), threads)
        demand = ["racegate", "report", "--require-parallel", "nn::Blur<int>(int)$"]
        self.call(*demand, "1", status=NO_VERDICT)
        self.call(*demand, "1", "2")
        self.assertNotEqual(self.lines("1"), self.lines("2"))
        self.assertEqual(self.lines("1", "2"), self.lines("2"))


if __name__ == "__main__":
    main()
