"""What a scenario's source says must happen, and whether a run agrees."""

import json
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FINDINGS_STATUS = 66
NO_VERDICT_STATUS = 67
FINDING_KINDS = {"race", "lock-order", "deadlock", "annotation", "failure"}
RACY_STATUS = {
    **dict.fromkeys(FINDING_KINDS, FINDINGS_STATUS),
    "unchecked": NO_VERDICT_STATUS,
    "note": 0,
}

MARK = re.compile(r"// (RACE(?:-ANY)?)(?:: *([\w, ]+?))?\s*$")
DIRECTIVE = re.compile(r"// ((?:RACY|CLEAN|RUN)-[A-Z-]+): *(.*?)\s*$")
NOT_CODE = re.compile(r"""//.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""")


@dataclass
class Outcome:
    """One run. `report` is report.json, if there was one."""

    status: int
    output: str  # All of the standard output, and then all of the standard error.
    report: dict[str, Any] | None

    def races(self) -> list[dict[str, Any]]:
        """Returns the evidence of each finding that is about two accesses."""
        findings = self.report["findings"] if self.report else []
        return [o["race"] for finding in findings for o in finding["occurrences"] if "race" in o]

    def racing_lines(self) -> set[str]:
        """Returns each FILE:LINE, without its folder, in the stacks of two accesses that race."""
        report = self.report or {}
        accesses = [race[side] for race in self.races() for side in ("earlier", "later")]
        stacks = [report["stacks"][access["stack"]] for access in accesses if "stack" in access]
        frames = [report["frames"][index] for stack in stacks for index in stack]
        return {
            f"{Path(frame['file']).name}:{frame['line']}" for frame in frames if "file" in frame
        }


@dataclass
class Twin:
    """What one way of running a scenario must give."""

    status: int = 0
    kinds: set[str] = field(default_factory=set)
    count: int | None = None
    lines: list[str] = field(default_factory=list)
    any_of_lines: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    absent_texts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def apply(self, directive: str, value: str) -> None:
        match directive:
            case "STATUS":
                self.status = int(value)
            case "ALSO":
                self.kinds.add(value)
            case "COUNT":
                self.count = int(value)
            case "REPORT":
                self.texts.append(value)
            case "NOT":
                self.absent_texts.append(value)
            case "NOTE":
                self.notes.append(value)
            case _:
                raise ValueError(f"unknown directive {directive}")

    def problems(self, outcome: Outcome) -> list[str]:
        if outcome.report is None:
            return [f"no report.json (status {outcome.status})"]

        # A race's output also has the lines that made its threads, its memory and its locks.
        about_accesses = "race" in self.kinds or bool(outcome.races())
        racing_lines = outcome.racing_lines()

        def names(line: str) -> bool:
            if about_accesses:
                return line in racing_lines
            return re.search(rf"\b{re.escape(line)}\b", outcome.output) is not None

        findings = outcome.report["findings"]
        kinds = {finding["kind"] for finding in findings}
        notes = json.dumps(outcome.report.get("notes", []), ensure_ascii=False)
        found = [f"missed the {kind}" for kind in sorted(self.kinds - kinds)]
        found += [f"false {kind}" for kind in sorted(kinds - self.kinds)]
        if outcome.status != self.status:
            found.append(f"status {outcome.status}, not {self.status}")
        if self.count not in (None, len(findings)):
            found.append(f"{len(findings)} findings, not {self.count}")
        found += [f"does not name {line}" for line in self.lines if not names(line)]
        if self.any_of_lines and not any(map(names, self.any_of_lines)):
            found.append(f"names none of {', '.join(self.any_of_lines)}")
        found += [f"does not say {text!r}" for text in self.texts if text not in outcome.output]
        unwanted = [*self.absent_texts, "REQUIRE failed at line"]
        found += [f"says {text!r}" for text in unwanted if text in outcome.output]
        found += [f"has no note with {text!r}" for text in self.notes if text not in notes]
        return found


@dataclass
class Scenario:
    name: str
    twins: dict[str, Twin]
    run_flags: list[str]


def marked_lines(path: Path) -> list[str]:
    """Returns FILE:LINE for each marked line of a program that is not made of scenarios."""
    lines = enumerate(path.read_text().splitlines(), 1)
    return [f"{path.name}:{number}" for number, line in lines if MARK.search(line)]


def statement_end(lines: list[str], first: int) -> int:
    """Returns the number of the line on which the brackets opened from line `first` close."""
    depth = 0
    for number, line in enumerate(lines[first - 1 :], first):
        code = NOT_CODE.sub("", line)
        depth += sum(map(code.count, "({")) - sum(map(code.count, ")}"))
        if depth <= 0:
            return number
    return len(lines)


def read_scenario(name: str, kind: str, path: Path, lines: list[str], own: range) -> Scenario:
    if kind != "none" and kind not in RACY_STATUS:
        raise ValueError(f"unknown kind {kind!r}")
    racy = Twin(status=RACY_STATUS.get(kind, 0), kinds={kind} & FINDING_KINDS)
    scenario = Scenario(name, {"racy": racy, "clean": Twin()}, [])
    for number, line in enumerate(lines, 1):
        if mark := MARK.search(line):
            if name in re.findall(r"\w+", mark[2]) if mark[2] else number in own:
                marked = racy.lines if mark[1] == "RACE" else racy.any_of_lines
                marked.append(f"{path.name}:{number}")
        elif number in own and (directive := DIRECTIVE.search(line)):
            if directive[1] == "RUN-FLAGS":
                scenario.run_flags += shlex.split(directive[2])
            else:
                twin, _, word = directive[1].partition("-")
                if twin == "RUN":
                    raise ValueError(f"unknown directive {directive[1]}")
                scenario.twins[twin.lower()].apply(word, directive[2])
    if kind == "none":
        del scenario.twins["racy"]
    elif not (racy.lines or racy.any_of_lines or racy.texts or racy.notes):
        raise ValueError("mark a line with // RACE, or give RACY-REPORT or RACY-NOTE")
    return scenario


def read_scenarios(listing: str) -> list[Scenario]:
    """Reads the scenarios that a program printed when asked to `list` them.

    A scenario owns the lines from the end of the one before it to its own end.
    """
    rows = [line.split(" ", 3) for line in listing.splitlines()]
    scenarios = []
    for file in sorted({row[3] for row in rows}):
        lines = Path(file).read_text().splitlines()
        own = range(1, 1)
        for line, name, kind in sorted((int(r[2]), r[0], r[1]) for r in rows if r[3] == file):
            if line not in own:  # One macro may make several scenarios.
                own = range(own.stop, statement_end(lines, line) + 1)
            try:
                scenarios.append(read_scenario(name, kind, Path(file), lines, own))
            except ValueError as error:
                raise ValueError(f"{file}:{line}: {name}: {error}") from None
    return scenarios
