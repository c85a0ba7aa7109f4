#!/usr/bin/python3 -B
"""report.json agrees with its published schema."""

import base64
import json
import unittest
import zlib
from pathlib import Path

import jsonschema
from testing.samples import MARKUP, write_samples

FOLDER = write_samples()


def load(name):
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))


class JsonTest(unittest.TestCase):
    def test_every_field_is_in_the_schema(self):
        def closed(node):
            return {**node, "additionalProperties": False} if "properties" in node else node

        schema = json.loads(Path("reports/report.schema.json").read_text(), object_hook=closed)
        for name in ("sample", "sample.packed", "awkward", "clean"):
            jsonschema.validate(load(name), schema)

    def test_only_what_fails_is_a_finding(self):
        report = load("sample")
        kinds = {key: [item["kind"] for item in report[key]] for key in ("findings", "gaps")}
        self.assertEqual(kinds["findings"], ["race", "lock-order", "deadlock", "annotation"])
        self.assertEqual(kinds["gaps"], ["unseen"])
        self.assertEqual((report["version"], report["exit_status"]), (2, 66))
        self.assertEqual((load("clean")["findings"], load("clean")["exit_status"]), ([], 0))

    def test_a_script_can_unpack_the_pages(self):
        report = load("sample.packed")
        pages = [zlib.decompress(base64.b64decode(page["zlib"])) for page in report["packed"]]
        parts = [report, *map(json.loads, pages)]
        found = [finding["fingerprint"] for part in parts for finding in part["findings"]]
        self.assertEqual(found, [finding["fingerprint"] for finding in load("sample")["findings"]])
        self.assertEqual((len(report["findings"]), report["totals"]["findings"]), (1, 4))

    def test_a_stack_leads_to_its_frames(self):
        report = load("awkward")
        access = report["findings"][0]["occurrences"][0]["race"]["later"]
        frame = report["frames"][report["stacks"][access["stack"]][0]]
        self.assertEqual(frame["line"], 57)
        self.assertTrue(frame["function"].startswith(MARKUP))


if __name__ == "__main__":
    unittest.main()
