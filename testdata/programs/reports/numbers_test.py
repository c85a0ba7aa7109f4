#!/usr/bin/env python3
"""Every number in a report is true of the two accesses that it names, on generated kernels."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

sys.dont_write_bytecode = True
sys.path.insert(0, "testdata/harness")

from expectations import Outcome  # noqa: E402
from gate import Verdicts  # noqa: E402

RACEGATE = os.environ.get("RACEGATE_PREFIX", "tools/prefix") + "/bin/racegate"
SOURCE = "testdata/programs/reports/generated_kernels.cc"
KERNELS = int(os.environ.get("KERNELS", "150"))
AT_ONCE = 50
FUNCTIONS = ("SetRows", "StoreVectors", "StoreBytes", "ReadBytes")

Json = dict[str, Any]
Touches = dict[tuple[str, str], set[int]]  # By thread or window, and by function.


def runs(address: int, size: int, stride: int, count: int) -> list[int]:
    return [address + row * stride + byte for row in range(count) for byte in range(size)]


def listed(ranges: list[Json]) -> list[int]:
    each = (runs(int(r["address"], 16), r["size"], r["stride"], r["count"]) for r in ranges)
    return list(itertools.chain(*each))


@dataclass
class Kernel:
    """What the program says of one test."""

    traits: list[str] = field(default_factory=list)
    objects: list[range] = field(default_factory=list)
    buffers: list[range] = field(default_factory=list)
    launches: dict[str, Touches] = field(default_factory=dict)

    def has_three_on(self, places: set[int]) -> bool:
        return any(
            sum(not places.isdisjoint(touched) for touched in touches.values()) > 2
            for touches in self.launches.values()
        )

    def racing_pairs(self) -> set[frozenset[str]]:
        return {
            frozenset((a[0], b[0]))
            for touches in self.launches.values()
            for a, b in itertools.combinations(touches, 2)
            if not a[1] == b[1] == "ReadBytes" and touches[a] & touches[b]
        }


def read_kernels(output: str) -> dict[str, Kernel]:
    kernels: dict[str, Kernel] = defaultdict(Kernel)
    for line in output.splitlines():
        match line.split():
            case ["traits", test, *traits]:
                kernels[f"Kernel.{test}"].traits = traits
            case ["object" | "buffer" as sort, test, address, size]:
                kernel, begin = kernels[f"Kernel.{test}"], int(address, 16)
                places = kernel.objects if sort == "object" else kernel.buffers
                places.append(range(begin, begin + int(size)))
            case ["touch", test, launch, who, function, address, *shape]:
                touches = kernels[f"Kernel.{test}"].launches.setdefault(launch, {})
                touched = touches.setdefault((who, function), set())
                touched.update(runs(int(address, 16), *map(int, shape)))
    return kernels


class Check:
    """Holds one report against its kernels. `seen` counts the sorts of race that were checked."""

    def __init__(self, report: Json, seen: Counter[str]) -> None:
        self.report, self.seen = report, seen

    def name_of(self, access: Json) -> tuple[str, str]:
        frames = [self.report["frames"][i] for i in self.report["stacks"][access["stack"]]]
        function = next(f for frame in frames for f in FUNCTIONS if f in frame.get("function", ""))
        who = f"window{access['window']}" if "window" in access else access["thread"]["name"]
        return who, function

    def problems(self, race: Json, kernel: Kernel) -> Iterator[str]:
        accesses = race["earlier"], race["later"]
        lists = [listed(race["overlap"]), *(listed(access["footprint"]) for access in accesses)]
        overlap, *footprints = map(set, lists)
        if any(len(each) != len(set(each)) for each in lists):
            yield "a byte is listed twice"
        if not overlap or not all(overlap <= footprint for footprint in footprints):
            yield "the overlap is not in both footprints"

        named = race["object"]
        place = next(place for place in kernel.objects if min(overlap) in place)
        whole = set(place)
        extent = int(named["address"], 16), named["size"]
        if named["kind"] != "stack" and extent != (place.start, len(place)):
            yield "it names another object"
        if not all(footprint <= whole for footprint in footprints):
            yield "its bytes lie outside the object"
        part = set(next((buffer for buffer in kernel.buffers if min(overlap) in buffer), place))
        if int(named.get("buffer", {}).get("address", hex(place.start)), 16) != min(part):
            yield "it names another buffer"
        if not overlap <= part:
            yield "the overlap lies outside the buffer"

        names = [self.name_of(access) for access in accesses]
        truths = [
            [touches.get(name, set()) for name in names] for touches in kernel.launches.values()
        ]
        truths = [t for t in truths if footprints[0] <= t[0] and footprints[1] <= t[1]]
        if not truths:
            yield "in no one launch did the two touch their footprints"
        if race.get("elsewhere") and not any((a & b) - part for a, b in truths):
            yield "the two do not meet elsewhere"

        self.seen.update([named["kind"], race["relation"], *race.keys(), *named.keys()])
        # Without windows, a lock's release ends an access. Scattered bytes are too many to list.
        traits = kernel.traits
        if "scattered" in traits or ("locks_rows" in traits and "windows" not in traits):
            return
        # Where three meet, the shadow may keep only two.
        if any(kernel.has_three_on(a & b) for a, b in truths):
            return
        self.seen["whole overlap"] += 1
        if not any(overlap == a & b & part for a, b in truths):
            yield "bytes in common are missing"
        # A thread's accesses may still be pending when the other finds the race.
        if "in_turn" in traits and "locks_rows" not in traits:
            self.seen["whole footprints"] += 1
            if not any(footprints == [a & whole, b & whole] for a, b in truths):
                yield "bytes of a footprint are missing"


def pair_problems(races: list[Json], kernel: Kernel) -> Iterator[str]:
    """The pairs that a test's races list must race, and a test that races must have a finding."""
    # The workers start in order, so their numbers follow from any one's.
    threads = [race[side]["thread"] for race in races[:1] for side in ("earlier", "later")]
    first_worker = threads[0]["id"] - int(threads[0]["name"][6:]) if threads else 0

    def name_of(party: Json) -> str:
        if "window" in party:
            return f"window{party['window']}"
        return f"worker{party['thread'] - first_worker}"

    racing = kernel.racing_pairs()
    if bool(racing) != bool(races):
        yield f"{len(races)} races are reported of {len(racing)} pairs"
    for pair in itertools.chain(*(race.get("other_pairs", []) for race in races)):
        if frozenset(map(name_of, pair.values())) not in racing:
            yield f"{pair} do not race"


def run_kernels(program: str, first_seed: int) -> Outcome:
    """Returns a report with every occurrence, which report.json would partly pack."""
    with tempfile.TemporaryDirectory() as out:
        command = [RACEGATE, "run", "--out", out, "--", program, str(first_seed), str(AT_ONCE)]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        command = [RACEGATE, "report", "--format", "json", out]
        report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    assert report["runs"][0]["status"] == 0 and not report["gaps"], run.stderr[-4000:]
    return Outcome(run.returncode, run.stdout, report)


def check_run(outcome: Outcome, seen: Counter[str]) -> Iterator[str]:
    assert outcome.report
    check = Check(outcome.report, seen)
    races_by_test = defaultdict(list)
    for race in outcome.races():
        races_by_test[race["later"]["test"]].append(race)
    for test, kernel in read_kernels(outcome.output).items():
        races = races_by_test[test]
        each = [check.problems(race, kernel) for race in races]
        for problem in itertools.chain(*each, pair_problems(races, kernel)):
            yield f"{test}: {problem}"


def main() -> int:
    verdicts = Verdicts()
    seen: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for index, first_seed in enumerate(range(0, KERNELS, AT_ONCE)):
            level = ("-O2", "-O0", "-O3")[index % 3]
            program = f"{folder}/kernels{level}"
            if not os.path.exists(program):
                flags = ["-std=c++20", level, "-g", "-I.", "-pthread", SOURCE, "-o", program]
                subprocess.run([RACEGATE, "c++", *flags], check=True)
            problems = list(check_run(run_kernels(program, first_seed), seen))
            verdicts.add(f"seeds_from_{first_seed}{level}", problems[:1], "\n".join(problems))
    sorts = ["heap", "global", "stack", "buffer", "unordered", "ordered-by-schedule"]
    sorts += ["elsewhere", "partial", "other_pairs", "whole overlap", "whole footprints"]
    print({sort: seen[sort] for sort in sorts})
    verdicts.add("every_sort_came_up", [f"no {sort}" for sort in sorts if not seen[sort]], "")
    return verdicts.finish()


if __name__ == "__main__":
    sys.exit(main())
