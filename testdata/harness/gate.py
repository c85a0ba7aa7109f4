"""Runs commands under `racegate run`, and keeps a test's verdicts."""

import json
import os
import platform
import signal
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from expectations import Outcome


def emulator(arch: str) -> list[str]:
    """Returns what goes before a program for `arch` to run it on this host."""
    return [] if arch == platform.machine() else [f"qemu-{arch}", "-L", f"/usr/{arch}-linux-gnu"]


def run_gate(prefix: str, flags: list[str], command: list[str], timeout: float = 60) -> Outcome:
    # GoogleTest in the command would take these as meant for itself.
    ours = ("XML_OUTPUT_FILE", "TESTBRIDGE_TEST_ONLY", "TEST_PREMATURE_EXIT_FILE")
    with tempfile.TemporaryDirectory() as folder:
        out, stdout, stderr = (Path(folder, name) for name in ("out", "stdout", "stderr"))
        # In one file, a report could land inside a line that the command writes in two blocks.
        with stdout.open("wb") as stdout_file, stderr.open("wb") as stderr_file:
            child = subprocess.Popen(
                [f"{prefix}/bin/racegate", "run", "--out", out, *flags, "--", *command],
                stdout=stdout_file,
                stderr=stderr_file,
                env={name: value for name, value in os.environ.items() if name not in ours},
                start_new_session=True,
            )
        ending = ""
        try:
            child.wait(timeout)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            ending = f"killed: no answer in {timeout} s\n"
        streams = [path.read_bytes().decode(errors="replace") for path in (stdout, stderr)]
        report = out / "report.json"
        return Outcome(
            status=child.returncode if child.returncode >= 0 else 128 - child.returncode,
            output="\n".join(text for text in (*streams, ending) if text),
            report=json.loads(report.read_text()) if report.exists() else None,
        )


class Verdicts:
    """Prints each case's verdict as it comes, and at the end gives them all to Bazel."""

    def __init__(self, log_lines: int = 60) -> None:
        self._log_lines = log_lines
        self._suite = ElementTree.Element("testsuite", name=os.environ.get("TEST_TARGET", ""))
        self._failed = 0

    def add(self, name: str, problems: list[str], output: str) -> None:
        case = ElementTree.SubElement(self._suite, "testcase", name=name)
        if not problems:
            print(f"ok   {name}", flush=True)
            return
        self._failed += 1
        message = "; ".join(problems)
        ElementTree.SubElement(case, "failure", message=message)
        log = [f"   | {line}" for line in output.splitlines()[: self._log_lines]]
        print(f"FAIL {name}: {message}", *log, sep="\n", flush=True)

    def finish(self) -> int:
        """Returns the test's exit status."""
        if path := os.environ.get("XML_OUTPUT_FILE"):
            suites = ElementTree.Element("testsuites")
            suites.append(self._suite)
            ElementTree.ElementTree(suites).write(path)
        print(f"{len(self._suite) - self._failed} passed, {self._failed} failed")
        return 1 if self._failed else 0
