#!/usr/bin/env python3
"""Gates the example project as a Bzlmod user does, with the Bazel that USERS_BAZEL names.

USERS_BAZEL may also hold startup options, such as a --bazelrc that names a mirror.
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path("testdata/programs/command").absolute()))

import support  # noqa: E402

EXAMPLE = Path("testdata/examples/kernels").absolute()
TESTS_FAILED = 3


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text, name
    Path(name).write_text(text.replace(old, new))


class Bzlmod(support.CommandTest):
    def test_gate(self):
        shutil.copytree(EXAMPLE, "project", copy_function=shutil.copyfile)
        os.chdir("project")
        os.remove("WORKSPACE")
        os.environ.setdefault("HOME", str(self.folder))
        edit("MODULE.bazel", "/usr/share", f"{support.SCRATCH}/prefix/share")
        bazel = [*shlex.split(os.environ["USERS_BAZEL"]), f"--output_base={self.folder}/base"]
        self.addCleanup(subprocess.run, [*bazel, "shutdown"], capture_output=True)
        test = [*bazel, "test", "--test_output=errors", "//..."]

        self.call(*test, "--config=racegate", says="3 tests pass")
        edit("square.cc", "i < end", "i <= end")
        for config in ["racegate", "racegate_aarch64"]:
            done = self.call(*test, f"--config={config}", status=TESTS_FAILED, says="square.cc:4")
            self.assertIn("2 tests pass and 1 fails", done.stdout + done.stderr)


if __name__ == "__main__":
    support.main()
