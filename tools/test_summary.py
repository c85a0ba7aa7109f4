#!/usr/bin/env python3
"""Counts the cases of a `bazel test` from its build events. Fails unless they all passed."""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def count_cases(result: dict[str, Any]) -> Counter[str]:
    """Counts one run of one test target."""
    counts: Counter[str] = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            try:
                cases = ElementTree.parse(unquote(urlparse(output["uri"]).path)).iter("testcase")
            except ElementTree.ParseError:
                break  # A crash cut it off; the target's own status follows.
            for case in cases:
                children = {child.tag for child in case}
                if children & {"failure", "error"}:
                    counts["failed"] += 1
                elif "skipped" in children or case.get("status") == "notrun":
                    counts["skipped"] += 1
                else:
                    counts["passed"] += 1
    if result.get("status") != "PASSED":
        counts["failed"] = max(counts["failed"], 1)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=Path, help="from --build_event_json_file")
    parser.add_argument("--bazel-status", type=int, required=True)
    parser.add_argument("--left-out", nargs=2, action="append", default=[])
    parser.add_argument("--no-skips", action="store_true")
    parser.add_argument("--also-failed", action="append", default=[])
    options = parser.parse_args()

    total = Counter(skipped=len(options.left_out), failed=len(options.also_failed))
    for check in options.also_failed:
        print(f"FAILED {check}")
    for test, remedy in options.left_out:
        print(f"SKIPPED {test}: {remedy}")
    tests = set()
    for event in map(json.loads, options.events.read_text().splitlines()):
        label = next(iter(event["id"].values())).get("label")
        if event.get("configured", {}).get("targetKind", "").endswith("_test rule"):
            tests.add(label)
        elif "testResult" in event:
            counts = count_cases(event["testResult"])
            total += counts
            for verdict in ("failed", "skipped"):
                if counts[verdict]:
                    print(f"{verdict.upper()} {label}: {counts[verdict]} of {counts.total()} cases")
        elif event.get("aborted", {}).get("reason") == "SKIPPED" and label in tests:
            print(f"SKIPPED {label}: not for this processor or configuration")
            total["skipped"] += 1
        elif "completed" in event and not event["completed"].get("success"):
            print(f"FAILED {label}: does not build")
            total["failed"] += 1
    if options.bazel_status != 0 and not total["failed"]:
        print(f"FAILED: Bazel exited with {options.bazel_status}")
        total["failed"] = 1
    if options.no_skips:
        total["failed"] += total.pop("skipped", 0)

    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 0 if total["passed"] and not total["failed"] else 1


if __name__ == "__main__":
    sys.exit(main())
