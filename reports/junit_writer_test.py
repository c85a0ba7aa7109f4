#!/usr/bin/python3 -B
"""The JUnit file is what Jenkins and GitLab expect."""

import unittest
from xml.etree import ElementTree

from testing.samples import MARKUP, write_samples

FOLDER = write_samples()


def suite(name):
    return ElementTree.parse(FOLDER / f"{name}.xml").getroot().find("testsuite")


class JunitTest(unittest.TestCase):
    def test_totals_match_the_cases_and_names_are_unique(self):
        for name in ("sample", "awkward", "clean"):
            root = suite(name)
            self.assertEqual(len({case.get("name") for case in root}), int(root.get("tests")))
            for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped",) * 2):
                self.assertEqual(len(root.findall(f"testcase/{tag}")), int(root.get(total)))

    def test_a_clean_run_has_a_passing_case(self):
        self.assertEqual([suite("clean").get(key) for key in ("tests", "failures")], ["1", "0"])

    def test_a_failure_holds_the_report_as_text(self):
        failure = suite("awkward").find("testcase/failure")
        self.assertIn(MARKUP, failure.get("message"))
        self.assertIn("kernels/pooling.cc:57", failure.text)


if __name__ == "__main__":
    unittest.main()
