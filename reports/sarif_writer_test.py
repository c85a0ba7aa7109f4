#!/usr/bin/python3 -B
"""The SARIF file agrees with the official schema, and with what code scanning requires."""

import json
import os
import unittest
from pathlib import Path
from urllib.parse import unquote

import jsonschema
from testing.samples import MARKUP, write_samples

FOLDER = write_samples()


def load(name):
    return json.loads((FOLDER / f"{name}.sarif").read_text(encoding="utf-8"))


class SarifTest(unittest.TestCase):
    def test_official_schema(self):
        schema = json.loads(Path(os.environ["RACEGATE_SARIF_SCHEMA"]).read_text())
        validator = jsonschema.Draft7Validator(schema)
        for name in ("sample", "awkward", "clean"):
            validator.validate(load(name))
        broken = load("sample")
        del broken["runs"][0]["results"][0]["message"]
        self.assertFalse(validator.is_valid(broken))

    def test_what_code_scanning_requires(self):
        (run,) = load("sample")["runs"]
        rules = run["tool"]["driver"]["rules"]
        levels = [result["level"] for result in run["results"]]
        self.assertEqual(levels, ["error"] * 4 + ["warning", "note"])
        for result in run["results"]:
            self.assertEqual(rules[result["ruleIndex"]]["id"], result["ruleId"])
            self.assertEqual(list(result["partialFingerprints"]), ["racegate/v2"])
            for related in result["relatedLocations"]:
                self.assertIn(f"]({related['id']})", result["message"]["text"])
        place = run["results"][0]["locations"][0]["physicalLocation"]
        self.assertEqual(place["artifactLocation"]["uri"], "kernels/pooling.cc")
        self.assertEqual(place["region"]["startLine"], 57)

    def test_a_gap_does_not_fail_the_run(self):
        (invocation,) = load("cut")["runs"][0]["invocations"]
        levels = {each["level"] for each in invocation["toolExecutionNotifications"]}
        self.assertIn("warning", levels)
        self.assertNotIn("error", levels)
        self.assertTrue(invocation["executionSuccessful"])

    def test_names_make_no_links_or_placeholders(self):
        result = load("awkward")["runs"][0]["results"][0]
        self.assertIn(r"\[a\](1){{0}}", result["message"]["text"])
        uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
        self.assertRegex(uri, r"^[\w%/.~+-]+$")
        self.assertIn(MARKUP, unquote(uri))


if __name__ == "__main__":
    unittest.main()
