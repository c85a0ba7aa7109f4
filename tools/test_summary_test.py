#!/usr/bin/env python3
"""Nothing but a real pass may look like one."""

import json
import subprocess
import tempfile
import unittest
from pathlib import Path

PASS = "<testcase/>"
FAIL = "<testcase><failure/></testcase>"
SKIP = "<testcase><skipped/></testcase>"


class SummaryTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def result(self, status, cases):
        xml = self.folder / "a test.xml"
        xml.write_text(f"<testsuites><testsuite>{cases}</testsuite></testsuites>")
        outputs = [{"name": "test.xml", "uri": xml.as_uri()}]
        return {
            "id": {"testResult": {"label": "//a"}},
            "testResult": {"status": status, "testActionOutput": outputs},
        }

    def check(self, events, flags, line, status):
        path = self.folder / "events"
        path.write_text("".join(json.dumps(event) + "\n" for event in events))
        command = ["tools/test_summary.py", "--bazel-status=0", *flags, path]
        run = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual((run.stdout.splitlines()[-1], run.returncode), (line, status))

    def test_counts_cases(self):
        self.check([self.result("PASSED", PASS * 2)], [], "2 passed, 0 failed", 0)
        self.check([self.result("FAILED", PASS + FAIL * 2)], [], "1 passed, 2 failed", 1)

    def test_a_failure_outside_any_case_counts(self):
        self.check([self.result("TIMEOUT", PASS)], [], "1 passed, 1 failed", 1)
        self.check([self.result("FAILED", "<cut")], [], "0 passed, 1 failed", 1)
        for flag in ["--bazel-status=1", "--also-failed=lint"]:
            self.check([self.result("PASSED", PASS)], [flag], "1 passed, 1 failed", 1)

    def test_skips_are_shown_and_can_fail_the_run(self):
        events = [
            self.result("PASSED", PASS + SKIP),
            {"id": {"target": {"label": "//b"}}, "configured": {"targetKind": "cc_test rule"}},
            {"id": {"target": {"label": "//b"}}, "aborted": {"reason": "SKIPPED"}},
            {"id": {"target": {"label": "//library"}}, "aborted": {"reason": "SKIPPED"}},
        ]
        flags = ["--left-out", "//c", "install it"]
        self.check(events, flags, "1 passed, 0 failed, 3 skipped", 0)
        self.check(events, [*flags, "--no-skips"], "1 passed, 3 failed", 1)

    def test_no_test_is_no_pass(self):
        self.check([], [], "0 passed, 0 failed", 1)


if __name__ == "__main__":
    unittest.main()
