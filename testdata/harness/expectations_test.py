#!/usr/bin/env python3
"""The harness must fail each way in which a run can be wrong."""

import sys
import tempfile
import unittest
from pathlib import Path

sys.dont_write_bytecode = True

from expectations import Outcome, read_scenarios  # noqa: E402

SOURCE = """\
void Shared() { x = 1; }  // RACE: second
SCENARIO(first, "race") {
  puts("}");  // RACE
  x = 2;  // RACE
}
// CLEAN-STATUS: 3
// CLEAN-NOTE: try lock
// RUN-FLAGS: --strict-lock-order
SCENARIO(second, "lock-order") {
  // RACY-REPORT: mutex a
  // RACY-NOT: mutex c
  // RACY-COUNT: 1
}
FORM(third);  // RACE-ANY
SCENARIO(fourth, "none") {}
"""
ROWS = ["fourth none 15", "third race 14", "second lock-order 9", "first race 2"]


def read(source=SOURCE, rows=ROWS):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.cc")
        path.write_text(source)
        return {s.name: s for s in read_scenarios("".join(f"{row} {path}\n" for row in rows))}


def problems(name, twin, status, output="", kinds=(), notes=(), accessed=(1, 1), created=1):
    """A race's accesses are at the lines `accessed`, by threads made at the line `created`."""
    earlier, later = ({"stack": side, "thread": {"created": 2}} for side in (0, 1))
    evidence = {"race": {"race": {"earlier": earlier, "later": later}}}
    report = {
        "findings": [{"kind": kind, "occurrences": [evidence.get(kind, {})]} for kind in kinds],
        "notes": list(notes),
        "stacks": [[0, 1], [2], [3]],
        "frames": [{"line": 0}, *({"file": "src/a.cc", "line": n} for n in (*accessed, created))],
    }
    return read()[name].twins[twin].problems(Outcome(status, output, report))


class ExpectationsTest(unittest.TestCase):
    def test_each_scenario_owns_its_lines(self):
        scenarios = read()
        self.assertEqual(scenarios["first"].twins["racy"].lines, ["a.cc:3", "a.cc:4"])
        self.assertEqual(scenarios["second"].twins["racy"].lines, ["a.cc:1"])
        self.assertEqual(scenarios["second"].run_flags, ["--strict-lock-order"])
        self.assertEqual(scenarios["third"].twins["racy"].any_of_lines, ["a.cc:14"])
        self.assertEqual(list(scenarios["fourth"].twins), ["clean"])

    def test_right_runs_pass(self):
        self.assertEqual(problems("first", "racy", 66, "", ["race"], accessed=(3, 4)), [])
        self.assertEqual(problems("second", "racy", 66, "a.cc:1:7 mutex a", ["lock-order"]), [])
        self.assertEqual(problems("first", "clean", 0), [])
        self.assertEqual(problems("second", "clean", 3, notes=[{"text": "a try lock"}]), [])

    def test_wrong_verdicts_fail(self):
        self.assertEqual(
            problems("first", "racy", 0, "a.cc:3 a.cc:4")[:2],
            ["missed the race", "status 0, not 66"],
        )
        self.assertEqual(problems("first", "clean", 0, kinds=["race"]), ["false race"])
        self.assertEqual(problems("second", "clean", 3), ["has no note with 'try lock'"])
        self.assertTrue(problems("first", "clean", 0, "REQUIRE failed at line 3"))
        self.assertTrue(read()["first"].twins["clean"].problems(Outcome(0, "", None)))

    def test_wrong_reports_fail(self):
        self.assertEqual(
            problems("first", "racy", 66, "a.cc:3 a.cc:4", ["race"], accessed=(3, 40), created=4),
            ["does not name a.cc:4"],
        )
        self.assertEqual(
            problems("second", "racy", 66, "a.cc:10 mutex a", ["lock-order"]),
            ["does not name a.cc:1"],
        )
        self.assertEqual(problems("third", "racy", 66, "", ["race"]), ["names none of a.cc:14"])
        self.assertEqual(
            problems("second", "racy", 66, "a.cc:1 mutex c", ["lock-order"] * 2),
            ["2 findings, not 1", "does not say 'mutex a'", "says 'mutex c'"],
        )

    def test_a_scenario_that_checks_nothing_is_refused(self):
        for source, kind in [("S {}", "race"), ("S {}  // RACE", "rac"), ("// RACY-X: 1", "none")]:
            with self.assertRaises(ValueError):
                read(source, [f"a {kind} 1"])


if __name__ == "__main__":
    unittest.main()
