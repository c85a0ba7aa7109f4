#!/usr/bin/env python3
"""Generated plans go through the pass, the runtime and the engine, and must agree with a model."""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

sys.dont_write_bytecode = True
FOLDER = "testdata/programs/oracle"
sys.path[:0] = ["testdata/harness", FOLDER]

from expectations import Outcome  # noqa: E402
from gate import Verdicts  # noqa: E402
from model import Op  # noqa: E402
from plans import Plan  # noqa: E402

RACEGATE = os.environ.get("RACEGATE_PREFIX", "tools/prefix") + "/bin/racegate"
FIRST_SEED = int(os.environ.get("FIRST_SEED", "0"))
PLANS = int(os.environ.get("PLANS", "600"))
AT_ONCE = 100

Json = dict[str, Any]


def build(folder: str) -> str:
    flags = ["-std=c++20", "-O2", "-I.", "-pthread"]
    driver, program = f"{folder}/driver.o", f"{folder}/oracle"
    subprocess.run(["g++", *flags, "-c", f"{FOLDER}/driver.cc", "-o", driver], check=True)
    sources = [f"{FOLDER}/actions.cc", driver]
    subprocess.run([RACEGATE, "c++", *flags, "-g", *sources, "-o", program], check=True)
    return program


def run_plans(program: str, plans: list[Plan], seen: Counter[str]) -> Outcome:
    """Returns a report with every occurrence, which report.json would partly pack."""
    with tempfile.TemporaryDirectory() as out:
        run = subprocess.run(
            [RACEGATE, "run", "--out", out, "--", program],
            input="".join(plan.text() for plan in plans),
            # With no cache in each thread, any thread may get a small block that another freed.
            env={**os.environ, "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"},
            capture_output=True,
            text=True,
            check=False,
        )
        command = [RACEGATE, "report", "--format", "json", out]
        report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    assert report["runs"][0]["status"] == 0 and not report["gaps"], run.stderr[-4000:]
    assert all(finding["kind"] == "race" for finding in report["findings"]), run.stderr[-4000:]
    for line in run.stderr.splitlines():
        if line.startswith("path "):  # From a runtime that was built with --config=debug.
            _, count, name = line.split(maxsplit=2)
            seen[f"path: {name}"] += int(count)
    return Outcome(run.returncode, run.stdout, report)


def problems(
    plan: Plan, races: list[Json], objects: list[range], seen: Counter[str]
) -> Iterator[str]:
    if plan.racer is None:
        seen["no race"] += 1
        if races:
            yield f"a race is invented, at {races[0]['overlap']}"
        return
    if not races:
        yield f"no race is reported between {plan.racer} and {plan.rivals[-1]}"
        return
    place, size = objects[plan.racer.target], plan.sizes[plan.racer.target]
    racing = plan.racing_bytes
    if plan.racer.op == Op.FREE and any(rival.op == Op.ALLOCATE for rival in plan.rivals):
        racing |= (1 << len(place)) - (1 << size)  # Both cover the allocator's padding.
    reported = 0
    for part in (part for race in races for part in race["overlap"]):
        for row in range(part["count"]):
            offset = int(part["address"], 16) + row * part["stride"] - place.start
            if not 0 <= offset < racing.bit_length():
                yield f"a race is invented, at {part}"
                return
            reported |= (1 << part["size"]) - 1 << offset
    if not reported or reported & ~racing:
        yield f"bytes are reported that do not race with {plan.racer}"
    seen[f"race of {plan.racer.op.name}"] += 1
    # Of the accesses of one statement, a report lists one. A freed block's bytes may be divided.
    freed = any(step.op == Op.FREE and step.target == plan.racer.target for step in plan.steps)
    if len(plan.rivals) == 1 and not freed:
        seen["every byte"] += 1
        if plan.racing_bytes & ~reported:
            yield f"racing bytes of {plan.racer} and {plan.rivals[0]} are missing"


def check_run(plans: list[Plan], outcome: Outcome, seen: Counter[str]) -> Iterator[str]:
    races, objects = defaultdict(list), defaultdict(list)
    for race in outcome.races():
        races[race["later"]["test"]].append(race)
    for line in outcome.output.splitlines():
        _, name, address, size = line.split()
        objects[name].append(range(int(address, 16), int(address, 16) + int(size)))
    for plan in plans:
        for problem in problems(plan, races[f"Plan.{plan.name}"], objects[plan.name], seen):
            yield f"seed {plan.name}: {problem}"


def main() -> int:
    verdicts = Verdicts()
    seen: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        program = build(folder)
        end = FIRST_SEED + PLANS
        for first in range(FIRST_SEED, end, AT_ONCE):
            plans = [Plan(seed) for seed in range(first, min(first + AT_ONCE, end))]
            found = list(check_run(plans, run_plans(program, plans, seen), seen))
            verdicts.add(f"seeds_from_{first}", found[:1], "\n".join(found))
    for sort, count in sorted(seen.items()):
        print(f"{count:12} {sort}")
    if PLANS >= 5 * AT_ONCE:
        racers = [op for op in Op if op <= Op.FREE and op != Op.ALLOCATE]
        sorts = ["no race", "every byte", *(f"race of {op.name}" for op in racers)]
        verdicts.add("every_sort_came_up", [f"no {sort}" for sort in sorts if not seen[sort]], "")
    return verdicts.finish()


if __name__ == "__main__":
    sys.exit(main())
