#!/usr/bin/env python3
"""Tests of windows that need a program of their own."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, "testdata/harness")

from expectations import FINDINGS_STATUS, Twin  # noqa: E402
from gate import Verdicts, run_gate  # noqa: E402

HERE = Path("testdata/programs/windows")
PREFIX = os.environ.get("RACEGATE_PREFIX", "tools/prefix")
RACEGATE = f"{PREFIX}/bin/racegate"


def build(folder, source, *flags, name=None):
    program = str(folder / (name or source.split(".")[0]))
    compiler = ["cc"] if source.endswith(".c") else ["c++", "-std=c++20"]
    command = [RACEGATE, *compiler, "-O1", "-I.", "-pthread", *flags, HERE / source, "-o", program]
    subprocess.run(command, check=True)
    return program


def expect(verdicts, name, twin, command, flags=()):
    outcome = run_gate(PREFIX, list(flags), command)
    verdicts.add(name, twin.problems(outcome), outcome.output)


def check_model(verdicts, folder):
    programs = os.environ.get("MODEL_PROGRAMS", "500")
    outcome = run_gate(PREFIX, [], [build(folder, "model.cc"), programs, "3"], timeout=280)
    model = re.findall(r"^(racy|clean) (Model\.\w+)$", outcome.output, re.MULTILINE)
    racy = {test for verdict, test in model if verdict == "racy"}
    # The model has no hand-overs, so an overlap that one could explain counts too.
    findings = outcome.report["findings"] + outcome.report["notes"] if outcome.report else []
    findings = [finding for finding in findings if finding["kind"] == "race"]
    found = {test for finding in findings for test in finding["tests"]}
    problems = [f"missed {test}" for test in sorted(racy - found)][:10]
    problems += [f"false {test}" for test in sorted(found - racy)][:10]
    if len(model) != 3 * int(programs) or not len(model) / 5 < len(racy) < len(model) * 4 / 5:
        problems.append(f"{len(racy)} of {len(model)} runs are racy")
    verdicts.add("agrees_with_model", problems, outcome.output)


def check_c_form(verdicts, folder):
    texts = ["kernel 'in C'", "window 0 writes 2 bytes past its end into window 1", "at [1, 0]"]
    racy = Twin(status=FINDINGS_STATUS, kinds={"race"}, count=1, texts=texts)
    for level in ("-O0", "-O3"):
        program = build(folder, "c_form.c", level)
        expect(verdicts, f"c_form{level}/racy", racy, [program, "racy"])
        expect(verdicts, f"c_form{level}/clean", Twin(), [program])


def check_normal_build(verdicts):
    for source, flags in (("c_form.c", ["-std=c99"]), ("scale.cc", ["-std=c++17"])):
        command = ["gcc", *flags, "-O1", "-Wall", "-Wextra", "-Werror", "-S", "-o", "-"]
        code = subprocess.check_output([*command, f"-I{PREFIX}/include", HERE / source], text=True)
        left = [f"{word} is left in the code" for word in re.findall(r"\w*racegate\w*", code)]
        verdicts.add(f"marks_compile_to_nothing/{source}", left, "")


def check_plugin(verdicts, folder):
    plugin = build(folder, "plugin.c", "-DPLUGIN", "-shared", "-fPIC", name="plugin.so")
    clean = Twin(texts=["3 windows"])
    expect(verdicts, "thread_local_of_a_plugin", clean, [build(folder, "plugin.c"), plugin])


def check_memory(verdicts, folder):
    program = build(folder, "scale.cc")

    def peak(shape, count):
        outcome = run_gate(PREFIX, [], [program, shape, str(count)], timeout=280)
        assert outcome.status == 0, outcome.output
        return int(re.search(r"peak (\d+)", outcome.output)[1]) * 1024

    baseline = peak("read", 1000)
    # Each window has 64 bytes of output, and a record in each shadow.
    for shape, count, limit in (
        ("read", 1_000_000, 500),
        ("lock", 100_000, 700),
        ("copy", 100_000, 600),
        ("count", 100_000, 1090),  # 84 are the 8 MiB of large blocks that the allocator keeps.
        ("launches", 400_000, 3),
    ):
        each = (peak(shape, count) - baseline) / count
        problems = [f"{each:.0f} bytes for each window"] if each > limit else []
        verdicts.add(f"memory/{shape}", problems, "")


def check_suite_lock_order(verdicts, folder):
    program = build(folder, "lock_suite.cc")

    def report(nestings, *flags):
        outs = [str(folder / name) for name in nestings]
        for (name, locks), out in zip(nestings.items(), outs, strict=True):
            command = [RACEGATE, "run", "--out", out, "--", program, name, *locks]
            subprocess.run(command, check=True, capture_output=True)
        merge = [RACEGATE, "report", "--format", "json", *flags, *outs]
        done = subprocess.run(merge, capture_output=True, text=True, check=False)
        return done.returncode, json.loads(done.stdout)

    for name, first, second, cyclic in (
        ("global", "ab", "ba", True),
        ("named", "xy", "yx", True),
        ("consistent", "axb", "ab", False),
    ):
        nestings = {f"First{name}": first, f"Second{name}": second}
        problems = []
        for flags, part in (((), "notes"), (("--strict-lock-order",), "findings")):
            status, result = report(nestings, *flags)
            named = all(f"Locks.{test}" in json.dumps(result[part]) for test in nestings)
            if named != cyclic or status != (FINDINGS_STATUS if cyclic and flags else 0):
                problems.append(f"with {flags}: status {status}, {part} name the tests: {named}")
        verdicts.add(f"suite_lock_order/{name}", problems, "")


def main():
    verdicts = Verdicts()
    check_normal_build(verdicts)
    with tempfile.TemporaryDirectory() as folder:
        for check in (
            check_c_form,
            check_plugin,
            check_suite_lock_order,
            check_model,
            check_memory,
        ):
            check(verdicts, Path(folder))
    return verdicts.finish()


if __name__ == "__main__":
    sys.exit(main())
