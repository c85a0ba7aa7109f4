"""What the tests of the command share: an installed racegate, and a folder to work in."""

import functools
import json
import os
import platform
import resource
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

sys.path.append(str(Path("testdata/harness").absolute()))

from gate import Verdicts  # noqa: E402

FINDINGS, NO_VERDICT, OWN_ERROR = 66, 67, 125
HERE = Path(__file__).absolute().parent
BUILT = Path(os.environ.get("RACEGATE_PREFIX", "tools/prefix")).absolute()
ON_ARM = platform.machine() == "aarch64"
TIME_LIMIT = 200

_scratch = tempfile.TemporaryDirectory()
SCRATCH = Path(_scratch.name).resolve()

Word = str | Path
Done = subprocess.CompletedProcess[str]


def install(prefix: Path) -> Path:
    """Copies racegate out of the build, so that nothing but the copy can be in use."""
    shutil.copytree(BUILT, prefix)
    for folder, _, _ in os.walk(prefix):
        os.chmod(folder, 0o755)
    return prefix


@functools.cache
def subject(*flags: str) -> Path:
    """Returns subject.cc, built with the flags."""
    program = Path(tempfile.mkdtemp(dir=SCRATCH), "subject")
    source = HERE / "subject.cc"
    subprocess.run(["racegate-c++", "-O1", "-pthread", *flags, source, "-o", program], check=True)
    return program


class CommandTest(unittest.TestCase):
    """Each test starts in an empty folder."""

    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=SCRATCH))
        os.chdir(self.folder)

    def call(self, *words: Word, status: int = 0, says: str = "", **options: Any) -> Done:
        """Runs a command, which must exit with `status` and have `says` in its output."""
        options["env"] = {**os.environ, **options.get("env", {})}
        options.setdefault("input", "")
        done = subprocess.run(
            words, capture_output=True, errors="replace", timeout=TIME_LIMIT, check=False, **options
        )
        output = done.stdout + done.stderr
        self.assertEqual(done.returncode, status, f"{words}\n{output}")
        self.assertIn(says, output)
        return done

    def gate(self, *words: Word, **options: Any) -> Done:
        return self.call("racegate", "run", "--out", "out", *words, **options)

    def refused(self, *words: Word, says: str, **options: Any) -> None:
        """racegate must give one clear line, and its own status."""
        done = self.call("racegate", *words, status=OWN_ERROR, says=says, **options)
        self.assertRegex(done.stderr, r"\Aracegate: [^\n]+\n\Z")

    def report(self, folder: Word = "out") -> Any:
        return json.loads(Path(folder, "report.json").read_text())

    def kinds(self) -> list[str]:
        return [finding["kind"] for finding in self.report()["findings"]]


class _Result(unittest.TestResult):
    def __init__(self) -> None:
        super().__init__()
        self.verdicts = Verdicts(log_lines=100)

    def stopTest(self, test: unittest.TestCase) -> None:
        traces = [trace for _, trace in self.errors + self.failures]
        self.verdicts.add(test.id().split(".", 1)[1], ["failed"] * bool(traces), "\n".join(traces))
        self.errors, self.failures = [], []


def main(prefix_name: str = "prefix") -> None:
    """Runs the tests of the main module, with racegate installed under that name and on PATH."""
    os.environ["PATH"] = f"{install(SCRATCH / prefix_name)}/bin:{os.environ['PATH']}"
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    loader = unittest.TestLoader()
    if only := os.environ.pop("TESTBRIDGE_TEST_ONLY", ""):
        loader.testNamePatterns = [f"*{only}*"]
    tests = loader.loadTestsFromModule(sys.modules["__main__"])
    # The programs under test would take Bazel's variables as meant for themselves.
    bazel = {name: os.environ.pop(name) for name in list(os.environ) if "TEST_" in name}
    xml = {name: os.environ.pop(name) for name in ["XML_OUTPUT_FILE"] if name in os.environ}
    result = _Result()
    tests.run(result)
    os.environ.update(bazel | xml)
    sys.exit(result.verdicts.finish() if result.testsRun else "no test ran")
