#!/usr/bin/env python3
"""The edges of dlopen and dlclose, and libraries that are loaded with RTLD_DEEPBIND."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Sequence
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, "testdata/harness")

from expectations import FINDINGS_STATUS  # noqa: E402
from gate import run_gate  # noqa: E402

PREFIX = os.environ.get("RACEGATE_PREFIX", "tools/prefix")
SOURCES = Path("testdata/programs/loader")
RACEGATE_CC = [f"{PREFIX}/bin/racegate", "cc"]
SHARED = ["-shared", "-fPIC"]


class LoaderTest(unittest.TestCase):
    folder: Path

    @classmethod
    def build(cls, compiler: Sequence[str], output: str, *arguments: str | Path) -> str:
        path = cls.folder / output
        subprocess.run([*compiler, "-O2", "-g", "-pthread", "-o", path, *arguments], check=True)
        return str(path)

    @classmethod
    def setUpClass(cls) -> None:
        temporary = tempfile.TemporaryDirectory(dir=os.environ.get("TEST_TMPDIR"))
        cls.folder = Path(cls.enterClassContext(temporary))
        (cls.folder / "plugins").mkdir()
        cls.build(
            RACEGATE_CC, "host", SOURCES / "host.c", "-rdynamic", "-Wl,-rpath,$ORIGIN/plugins"
        )
        plugin = cls.build(RACEGATE_CC, "plugins/libplugin.so", SOURCES / "plugin.c", *SHARED)
        shutil.copy(plugin, cls.folder / "second.so")

    def assert_gated(self, case: str, subject: str, *names: str, flags: Sequence[str] = ()) -> None:
        for more in [], ["--explore=6"]:
            command = [str(self.folder / "host"), case]
            clean = run_gate(PREFIX, [*flags, *more], [*command, "clean", *names])
            self.assertEqual(clean.status, 0, clean.output)
            racy = run_gate(PREFIX, [*flags, *more], [*command, "racy", *names])
            self.assertEqual(racy.status, FINDINGS_STATUS, racy.output)
            self.assertIn(f"'{subject}'", racy.output)

    def test_constructors_precede_each_open(self) -> None:
        for name in f"{self.folder}/second.so", "libplugin.so", "$ORIGIN/second.so":
            with self.subTest(name):
                self.assert_gated("constructor", "table", name)

    def test_old_kind_of_run_path(self) -> None:
        flags = ["-rdynamic", "-Wl,--disable-new-dtags,-rpath,$ORIGIN/plugins"]
        host = self.build(RACEGATE_CC, "old_host", SOURCES / "host.c", *flags)
        for twin, status in ("clean", 0), ("racy", FINDINGS_STATUS):
            outcome = run_gate(PREFIX, [], [host, "constructor", twin, "libplugin.so"])
            self.assertEqual(outcome.status, status, outcome.output)

    def test_opening_a_loaded_library_orders_nothing(self) -> None:
        self.assert_gated("reopening", "contested", "libplugin.so")

    def test_constructors_follow_each_other(self) -> None:
        self.assert_gated("registry", "plugins", "libplugin.so", f"{self.folder}/second.so")

    def test_destructors_follow_each_close(self) -> None:
        self.assert_gated("destructor", "table", "libplugin.so")

    def test_closing_without_destructors_orders_nothing(self) -> None:
        idle = self.build(RACEGATE_CC, "idle.so", SOURCES / "guard.c", *SHARED)
        self.assert_gated("closing", "contested", "libplugin.so", idle)

    def test_loading_again_and_again(self) -> None:
        for name in f"{self.folder}/second.so", "libplugin.so":
            with self.subTest(name):
                self.assert_gated("churn", "contested", name)

    def test_name_from_the_run_path_stays_known(self) -> None:
        needs = [f"-L{self.folder}/plugins", "-Wl,--no-as-needed", "-lplugin"]
        user = self.build(["gcc"], "user.so", SOURCES / "guard.c", *SHARED, *needs)
        outcome = run_gate(PREFIX, [], [f"{self.folder}/host", "", "clean", "libplugin.so", user])
        self.assertEqual(outcome.status, 0, outcome.output)

    def test_missing_library(self) -> None:
        outcome = run_gate(PREFIX, [], [f"{self.folder}/host", "", "clean", "libnowhere.so"])
        self.assertIn("libnowhere.so: cannot open shared object file", outcome.output)

    def test_deep_binding(self) -> None:
        for binding in "-Wl,-z,lazy", "-Wl,-z,now,-z,relro", "-fno-plt":
            with self.subTest(binding):
                guard = self.build(["gcc"], "libguard.so", SOURCES / "guard.c", *SHARED, binding)
                self.assert_gated("deep", "contested", guard, flags=["--trust=libguard"])

    def test_deep_binding_of_a_dependency(self) -> None:
        self.build(["gcc"], "plugins/libinner.so", SOURCES / "guard.c", *SHARED)
        needs = ["-Wl,--no-as-needed", str(self.folder / "plugins/libinner.so")]
        self.build(["gcc"], "plugins/libouter.so", *SHARED, *needs)
        self.assert_gated("deep", "contested", "libouter.so", flags=["--trust=libinner"])


if __name__ == "__main__":
    unittest.main()
