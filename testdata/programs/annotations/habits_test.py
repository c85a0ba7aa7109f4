#!/usr/bin/env python3
"""What a project that comes from ThreadSanitizer brings along: its settings and its calls."""

import os
import sys
from pathlib import Path

sys.path.append(str(Path("testdata/programs/command").absolute()))

import support  # noqa: E402
from support import FINDINGS, NO_VERDICT, CommandTest  # noqa: E402

SOURCES = Path("testdata/programs/annotations/habits").absolute()


class Suppressions(CommandTest):
    def build(self, *flags):
        self.call("racegate-cc", "-O1", "-pthread", *flags, SOURCES / "rows.c", "-o", "rows")
        Path("known.supp").write_text("race:Known\n")

    def hides_only_known(self, *command, origin, **options):
        self.gate(*command, says=f"race:Known # from {origin} (1 finding)", **options)
        self.gate(*command, "other", status=FINDINGS, says="*= 3", **options)

    def test_variable(self):
        self.build()
        self.gate("./rows", status=FINDINGS)
        setting = {"TSAN_OPTIONS": "suppressions=none:exitcode=3 suppressions='known.supp'"}
        self.hides_only_known("./rows", origin="TSAN_OPTIONS", env=setting)
        self.call("./rows", env=setting)
        Path("more.txt").write_text("suppressions=known.supp\n")
        self.gate("./rows", env={"TSAN_OPTIONS": "include_if_exists=none,include=more.txt"})

    def test_variable_counts_for_its_process_alone(self):
        self.build()
        hidden = "TSAN_OPTIONS=suppressions=known.supp ./rows"
        self.gate("sh", "-c", hidden)
        self.gate("sh", "-c", f"{hidden}; ./rows; {hidden}", status=FINDINGS)

    def test_default_suppressions(self):
        self.build("-DBUILT_IN", "-fvisibility=hidden")
        self.hides_only_known("./rows", origin="__tsan_default_suppressions")
        Path("unrelated.supp").write_text("race:Elsewhere\n")
        self.gate("--suppressions=unrelated.supp", "--explore=3", "./rows", says="race:NeverRuns")
        self.call("racegate", "report", "--suppressions=unrelated.supp", "out")

    def test_default_options_name_a_file_beside_the_program(self):
        self.build("-DOPTIONS")
        os.mkdir("elsewhere")
        os.chdir("elsewhere")
        self.hides_only_known("../rows", origin="__tsan_default_options")

    def test_bad_files_are_gaps(self):
        self.build("-DBUILT_IN")
        Path("bad.supp").write_text("\nrase:Known\n")
        for name, says in ("bad.supp", "bad.supp:2: unknown type"), ("none", "No such file"):
            setting = {"TSAN_OPTIONS": f"suppressions={name}"}
            self.gate("./rows", status=NO_VERDICT, says=says, env=setting)


class Calls(CommandTest):
    def test_common_interface(self):
        self.call(
            "racegate-cc", "-fsanitize=thread", "-rdynamic", SOURCES / "calls.c", "-o", "calls"
        )
        self.assertRegex(self.gate("./calls").stderr, r"#0 0x\w+ in main\+0x\w+ \(/.*calls\+0x")


class Sarif(CommandTest):
    def test_run_that_checked_nothing_has_failed(self):
        self.gate("true", status=NO_VERDICT)
        failed = '"executionSuccessful": false'
        self.call("racegate", "report", "--format=sarif", "out", status=NO_VERDICT, says=failed)


if __name__ == "__main__":
    support.main()
