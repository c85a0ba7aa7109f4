#!/usr/bin/env python3
"""What --explore and --replay do with a GoogleTest suite."""

import collections
import functools
import re
import shlex
import subprocess
from pathlib import Path

import support
from support import FINDINGS, HERE, NO_VERDICT, SCRATCH, CommandTest

FAULTY = "Faulty.*-*Usual*"


@functools.cache
def suite():
    program = SCRATCH / "suite"
    flags = ["-std=c++20", "-pthread", HERE / "explored_suite.cc", "-lgtest_main", "-lgtest"]
    subprocess.run(["racegate-c++", *flags, "-o", program], check=True)
    return program


def reruns(done):
    return sorted(re.findall(r"rerun: +racegate run (--replay .*)", done.stderr))


class ExploreTest(CommandTest):
    def explore(self, tests, *flags, **options):
        Path("log").write_text("")
        return self.gate(*flags, suite(), f"--gtest_filter={tests}", **options)

    def found(self):
        return {(f["kind"], f["occurrences"][0]["test"]) for f in self.report()["findings"]}

    def fingerprints(self):
        return {finding["fingerprint"] for finding in self.report()["findings"]}


class Schedules(ExploreTest):
    def test_an_ordinary_run_says_that_it_had_one(self):
        self.explore("Sound.*", says="tried one schedule; racegate run --explore")

    def test_only_tests_with_threads_run_again(self):
        done = self.explore("Sound.*", "--explore=12", says="tried 12 schedules of 1 test")
        runs = collections.Counter(Path("log").read_text().split())
        self.assertEqual(runs, {"Alone": 1, "Threads": 12})
        self.assertEqual(done.stdout.count("[       OK ] Sound.Threads"), 1)

    def test_later_runs_leave_the_first_ones_xml_alone(self):
        self.explore("Sound.*", "--explore=3", env={"GTEST_OUTPUT": "xml:tests.xml"})
        self.assertIn("Alone", Path("tests.xml").read_text())

    def test_a_crash_hides_no_later_test(self):
        done = self.explore("Sound.*:" + FAULTY, "--explore=40", status=FINDINGS, says="(SIGABRT)")
        faults = {"Crashes": "failure", "Miscounts": "failure", "Races": "race"}
        self.assertEqual(self.found(), {(kind, f"Faulty.{name}") for name, kind in faults.items()})
        self.assertGreaterEqual(Path("log").read_text().split().count("Threads"), 40)
        self.assertIn("| Expected equality of these values", done.stderr)

    def test_the_seed_alone_decides_them(self):
        one, other = (
            self.explore(FAULTY, "--explore=20", f"--jobs={n}", status=FINDINGS) for n in (1, 5)
        )
        self.assertEqual(reruns(one), reruns(other))
        self.assertEqual(len(reruns(one)), 3)

    def test_a_budget_in_seconds_ends_them(self):
        self.explore("Sound.*", "--explore-time=0.3")
        self.assertGreaterEqual(self.report()["runs"][0]["explored"]["schedules"], 1)

    def test_shards_merge(self):
        for seed in "12":
            flags = ["--explore=5", f"--seed={seed}", f"--out=shard{seed}"]
            self.call("racegate", "run", *flags, suite(), "--gtest_filter=Sound.*")
        done = self.call("racegate", "report", "shard1", "shard2", says="tried 10 schedules")
        self.assertIn("from seeds 1 to 2", done.stdout + done.stderr)

    def test_wrong_options(self):
        self.refused("run", "--replay=2-4-0-0", "true", says="needs the token")
        self.refused("run", "--replay=1-4-0-0-1.2", "true", says="needs the token")
        self.refused("run", "--replay=1-4-0-0", "--explore=2", "true", says="cannot go with")
        self.refused("run", "--seed=1", "true", says="need --explore")
        self.refused("run", "--explore=0", "true", says="whole number")


class Replays(ExploreTest):
    def test_each_finding_is_shrunk_and_comes_back(self):
        lines = reruns(self.explore(FAULTY, "--explore=40", status=FINDINGS))
        for finding in self.report()["findings"]:
            self.assertLessEqual(len(finding["occurrences"][0]["schedule"]["steps"]), 3)
        explored, replayed = self.fingerprints(), collections.Counter()
        for line in lines * 5:
            self.gate(*shlex.split(line), status=FINDINGS)
            replayed.update(self.fingerprints())
        self.assertEqual(replayed, dict.fromkeys(explored, 5))

    def test_one_that_strays_says_so(self):
        (line,) = reruns(self.explore("Faulty.Miscounts", "--explore=40", status=FINDINGS))
        self.explore("Sound.Threads", *line.split()[:2], status=NO_VERDICT, says="did not follow")


class Failures(ExploreTest):
    def test_suppressed_or_baselined(self):
        tests = "Faulty.Miscounts:Faulty.InTheUsualSchedule"
        done = self.explore(tests, "--explore=20", status=FINDINGS)
        entries = re.findall(r"suppress: +(failure:.*)", done.stderr)
        self.assertEqual(len(entries), 2)
        Path("suppressions").write_text("\n".join(entries))
        self.call("racegate", "baseline", "out", "-o", "baseline")
        self.explore(tests, "--explore=20", "--suppressions=suppressions")
        self.explore(tests, "--explore=20", "--seed=3", "--baseline=baseline")
        self.explore("Faulty.Crashes", "--explore=20", "--baseline=baseline", status=FINDINGS)

    def test_under_every_schedule_is_no_finding(self):
        self.explore("*.AlwaysFails", "--explore=6", status=1)
        self.assertEqual(self.found(), set())

    def test_that_does_not_replay_is_a_gap(self):
        flags = ["--explore=6", "--jobs=1"]
        self.explore("*.FailsTheThirdTime", *flags, status=NO_VERDICT, says="not when that was")

    def test_for_lack_of_input_is_a_gap(self):
        self.explore("*.ReadsInput", "--explore=6", input="40", status=NO_VERDICT, says="no input")


if __name__ == "__main__":
    support.main()
