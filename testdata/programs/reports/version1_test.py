#!/usr/bin/env python3
"""Every release opens, whole, what each version of the stored formats wrote.

Users have such files. If this test fails, mend the reader: never write those folders again.
"""

import base64
import json
import os
import shutil
import subprocess
import tempfile
import unittest
import zlib
from pathlib import Path

RACEGATE = Path(os.environ.get("PREFIX", "tools/prefix"), "bin/racegate").absolute()
STORED = Path(__file__).absolute().parent / "version1"
MISLED = STORED.with_name("version1_scanner")
VERSION2 = STORED.with_name("version2")  # Of the program in MISLED.
LISTS = ["findings", "gaps", "notes"]
STACK_FIELDS = {"stack", "created", "allocated", "taken"}
# These are made anew from the evidence, in each release's words.
DERIVED_FIELDS = {"title", "suppression", "locations", "missing", "other_statements"}


def racegate(*words, status):
    done = subprocess.run([RACEGATE, *words], capture_output=True, text=True, check=False)
    assert done.returncode == status, (done.returncode, done.stdout + done.stderr)
    return done.stdout


def merged(*words, status):
    return json.loads(racegate("report", "--format=json", *words, status=status))


def facts(node, tables, path=()):
    """Yields each value with its path, and with frames in place of the numbers of stacks."""
    if path and path[-1] in STACK_FIELDS:
        node = [tables["frames"][frame] for frame in tables["stacks"][node]]
    if not isinstance(node, dict | list):
        yield path, node
        return
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if key not in DERIVED_FIELDS:
            yield from facts(value, tables, (*path, key))


def all_facts(report):
    pages = [zlib.decompress(base64.b64decode(page["zlib"])) for page in report.get("packed", [])]
    found = set()
    for name in ["exit_status", "checked", "runs", "unused_suppressions", "gone_from_baseline"]:
        found.update(facts(report.get(name, []), report, (name,)))
    for part in [report, *map(json.loads, pages)]:
        found.update(facts(part["lock_edges"], part, ("lock_edges",)))
        for name in LISTS:
            for item in part[name]:
                found.update(facts(item, part, (name, item["fingerprint"])))
    return found


def fingerprints(items):
    return {item["fingerprint"] for item in items}


class Version1Test(unittest.TestCase):
    def test_result_folders_open_whole(self):
        for folder in [STORED / "results/program", STORED / "results/packed", VERSION2 / "results"]:
            stored = all_facts(json.loads((folder / "report.json").read_text()))
            self.assertGreater(len(stored), 500)
            self.assertEqual(stored - all_facts(merged(folder, status=66)), set())

    def test_result_folders_merge_into_every_format(self):
        report = merged(STORED / "results", status=66)
        self.assertEqual([len(report[name]) for name in LISTS], [10, 2, 2])
        for name in ["text", "sarif", "junit", "html"]:
            text = racegate("report", f"--format={name}", STORED / "results", status=66)
            for fingerprint in fingerprints(report["findings"]):
                self.assertIn(fingerprint, text)

    def test_the_baseline_still_names_the_program_s_findings(self):
        baseline = f"--baseline={STORED / 'racegate.baseline'}"
        stored = merged(STORED / "results/program", status=66)
        # Bazel's own temporary folder is inside its execution root, which reports leave out.
        with tempfile.TemporaryDirectory(dir="/tmp") as name:
            folder = Path(name)
            (folder / "Makefile").touch()
            for source in ["program.cc", "lanes.h"]:
                shutil.copyfile(STORED / source, folder / source)
            program = folder / "program"
            racegate("c++", "-O2", "-pthread", folder / "program.cc", "-o", program, status=0)
            racegate("run", baseline, program, status=0)
            racegate("run", baseline, "--out", folder / "out", program, "deadlock", status=66)
            report = json.loads((folder / "out/report.json").read_text())
        self.assertEqual((report["findings"], report.get("gone_from_baseline")), ([], None))
        entries = {o["baseline_entry"] for note in report["notes"] for o in note["occurrences"]}
        self.assertEqual(entries, fingerprints(stored["findings"]))

    def test_a_baseline_hides_what_it_hid_until_it_is_rewritten(self):
        with tempfile.TemporaryDirectory(dir="/tmp") as name:
            folder = Path(shutil.copytree(MISLED, Path(name, "checkout")))
            (folder / "Makefile").touch()
            program, out, new = folder / "program", folder / "out", folder / "new"
            racegate("c++", "-O2", "-pthread", folder / "program.cc", "-o", program, status=0)
            old = f"--baseline={folder / 'racegate.baseline'}"
            racegate("run", old, program, "new", status=0)
            racegate("run", old, "--out", out, program, status=0)
            racegate("baseline", "-o", new, out, status=0)
            self.assertTrue(new.read_text().startswith("racegate-baseline 2\n"))
            racegate("run", f"--baseline={new}", program, status=0)
            racegate("run", f"--baseline={VERSION2 / 'racegate.baseline'}", program, status=0)
            racegate("run", f"--baseline={new}", "--out", out, program, "new", status=66)
            self.assertEqual(len(merged(out, status=66)["findings"]), 2)
            racegate("report", old, out, status=0)

    def test_a_baseline_of_old_results_hides_them(self):
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(racegate("baseline", STORED / "results/program", status=67))
            file.flush()
            report = merged(f"--baseline={file.name}", STORED / "results/program", status=66)
        self.assertEqual(report["findings"], [])

    def test_every_suppression_still_matches_what_it_did(self):
        entries = f"--suppressions={STORED / 'racegate.supp'}"
        report = merged(entries, STORED / "results", status=66)
        self.assertEqual(report["findings"], [])
        self.assertEqual([gap["kind"] for gap in report["gaps"]], ["loss"])
        self.assertEqual(report["unused_suppressions"], ["signal:Handler", "thread:Detached"])


if __name__ == "__main__":
    unittest.main()
