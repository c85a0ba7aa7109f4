#!/usr/bin/python3 -B
"""racegate debug, and what gdb shows of instrumented code."""

import functools
import subprocess
import unittest
from pathlib import Path
from typing import Any

from support import FINDINGS, HERE, ON_ARM, SCRATCH, CommandTest, Word, main

QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
AT_THE_RACE = r"#\d+ .*Put \(at=3, tile=\.\.\., value=20\) at .*rows.c:\d+\n.*// The race"


@functools.cache
def rows(*flags: str) -> Path:
    program = SCRATCH / ("rows" + "".join(flags))
    source = HERE / "debug/rows.c"
    subprocess.run(["racegate-cc", "-g", "-pthread", *flags, source, "-o", program], check=True)
    return program


class Debug(CommandTest):
    def debug(self, commands: str, *words: Word, status: int = FINDINGS, **options: Any) -> str:
        done = self.call("racegate", "debug", *words, input=commands, status=status, **options)
        return done.stdout

    def hiding_count(self) -> list[str]:
        Path("count.supp").write_text("race:Count\n")
        return ["--suppressions", "count.supp", "--"]

    def test_it_stops_before_the_access_with_right_variables(self) -> None:
        commands = "print doubled\nprint tile\nprint row[at]\nprint $_thread\nquit\n"
        shown = self.debug(commands, *self.hiding_count(), rows("-O0"), "racy", says="'row'")
        self.assertRegex(shown, AT_THE_RACE)
        for value in [
            "$1 = 40",
            "$2 = {first = 1, scale = 0.5, wide = {7, 8, 9}}",
            "$3 = 10",
            "$4 = 2",
        ]:
            self.assertIn(value, shown)
        self.assertNotIn("finished", shown)

    def test_it_stops_once_and_the_run_goes_on(self) -> None:
        shown = self.debug("continue\nquit\n", "--out", "out", "--", rows("-O0"), "racy")
        self.assertRegex(shown, r"#\d+ .*Count \(amount=1\)")
        self.assertIn("finished with 41", shown)
        self.assertEqual((self.kinds(), self.report()["gaps"]), (["race", "race"], []))

    def test_a_fingerprint_in_a_script(self) -> None:
        self.gate("--", rows("-O0"), "racy", status=FINDINGS)
        [wanted] = [f["fingerprint"] for f in self.report()["findings"] if "'row'" in f["title"]]
        script = ["--", "sh", "-c", '"$0" clean && "$0" racy; echo "went on"', rows("-O0")]
        self.assertRegex(self.debug("quit\n", "--finding", wanted[:8], *script), AT_THE_RACE)
        self.debug("", "--finding", "0" * 16, *script, says="did not occur")
        self.refused("debug", "--finding", "row", *script, says="needs a fingerprint")
        self.refused("debug", "--gdb", "no-such-gdb", *script, says="cannot find no-such-gdb")

    def test_a_replayed_schedule(self) -> None:
        self.gate("--explore", "50", "--", rows("-O0"), "late", status=FINDINGS)
        token = self.report()["findings"][0]["occurrences"][0]["schedule"]["token"]
        shown = self.debug("quit\n", "--replay", token, "--", rows("-O0"), "late")
        self.assertRegex(shown, r"#\d+ .*Count \(amount=[78]\)")

    def test_a_clean_program_never_meets_gdb(self) -> None:
        shown = self.debug("bt\n", "--", rows("-O0"), "clean", status=0)
        self.assertEqual(shown, "finished with 10\n")

    def test_a_crash_and_a_deadlock(self) -> None:
        shown = self.debug("bt\ncontinue\ncontinue\n", "--", rows("-O0"), "crash", status=139)
        self.assertRegex(shown, r"<signal handler called>\n#\d+ .*main \(count=2")
        shown = self.debug("bt\ncontinue\nquit\n", "--", rows("-O0"), "deadlock")
        self.assertRegex(shown, r"#\d+ .*main \(count=2")

    @unittest.skipIf(ON_ARM, "it needs no emulator")
    def test_under_qemu(self) -> None:
        program = [*QEMU, rows("-O0", "--target=aarch64-linux-gnu")]
        shown = self.debug("print doubled\nquit\n", *self.hiding_count(), *program, "racy")
        self.assertRegex(shown, AT_THE_RACE)
        self.assertIn("$1 = 40", shown)
        self.assertIn("finished", self.debug("bt\n", "--", *program, "clean", status=0))

    def test_a_breakpoint_shows_the_arguments_of_optimized_code(self) -> None:
        gdb = ["gdb", "-nx", "-batch", "-ex", "break Put", "-ex", "run clean", rows("-O1")]
        self.assertRegex(
            self.call(*gdb).stdout, r"Put \(at=(at@entry=)?3, .*value=(value@entry=)?5\)"
        )


if __name__ == "__main__":
    main()
