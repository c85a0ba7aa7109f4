#!/usr/bin/env python3
"""Builds files of scenarios into one program, and runs each both ways under `racegate run`."""

import argparse
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True

from expectations import Scenario, read_scenarios  # noqa: E402
from gate import Verdicts, emulator, run_gate  # noqa: E402

# Bazel starts a test in its own copy of the workspace.
WORKSPACE = Path.cwd() if "TEST_SRCDIR" in os.environ else Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "racegate")


def unpacked(variable: str, folder: str) -> str:
    """Returns where tools/setup put a dependency."""
    return os.environ.get(variable) or str(Path(os.environ.get("RACEGATE_CACHE", CACHE), folder))


def gcc_commands(options: argparse.Namespace, program: Path, flags: list[str]) -> list[list[str]]:
    def printed(*words: str) -> list[str]:
        command = [f"{options.prefix}/bin/racegate", "gcc-flags", *words]
        return shlex.split(subprocess.check_output(command, text=True))

    compiler = f"{options.arch}-linux-gnu-g++"
    objects = [f"{program}.{number}.o" for number in range(len(options.sources))]
    compiling = [compiler, *printed("--compile"), *flags, *options.flag, "-c"]
    linking = [compiler, *printed("--link", f"--target={options.arch}-linux-gnu"), *flags]
    return [
        *(
            [*compiling, source, "-o", made]
            for source, made in zip(options.sources, objects, strict=True)
        ),
        [*linking, *objects, "-o", str(program), *options.flag],
    ]


def build_commands(options: argparse.Namespace, program: Path) -> list[list[str]]:
    foreign = options.arch != platform.machine()
    flags = ["-std=c++20", "-O2", "-g", "-pthread", "-Wall", "-Werror", f"-I{WORKSPACE}"]
    if options.gcc:
        return gcc_commands(options, program, flags)
    flags += [*options.sources, "-o", str(program), *options.flag]
    if foreign and options.arch == "aarch64":
        root = unpacked("RACEGATE_ARM64_ROOT", "arm64")
        flags += ["-isystem", f"{root}/usr/include/aarch64-linux-gnu"]
        # LLVM's folder has a libgomp.so that is libomp.
        llvm = [] if options.plain else [f"{root}/usr/lib/llvm-19/lib"]
        for folder in (f"{root}/usr/lib/aarch64-linux-gnu", *llvm):
            flags += [f"-L{folder}", f"-Wl,-rpath,{folder}"]
    if not options.plain:
        target = [f"--target={options.arch}-linux-gnu"] if foreign else []
        return [[f"{options.prefix}/bin/racegate", "c++", *target, *flags]]
    if foreign or options.own_itt:  # Intel's library is not to be had for the other processor.
        headers = f"{options.prefix}/include/racegate/itt"
        return [[f"{options.arch}-linux-gnu-g++", *flags, "-isystem", headers]]
    itt = unpacked("RACEGATE_ITTAPI_ROOT", "ittapi")
    return [["g++", *flags, "-isystem", f"{itt}/include", f"{itt}/lib/libittnotify.a", "-ldl"]]


def emulator_for(options: argparse.Namespace) -> list[str]:
    if not options.later_qemu:
        return emulator(options.arch)
    qemu = unpacked("RACEGATE_QEMU", "qemu/bin/qemu-execve-aarch64")
    return [qemu, "-cpu", options.later_qemu, "-L", "/usr/aarch64-linux-gnu"]


def check(options: argparse.Namespace, program: Path, scenario: Scenario) -> tuple[list[str], str]:
    """Returns what is wrong with the first run that goes wrong, and its output."""
    flags = options.run_flag + scenario.run_flags
    command = [*emulator_for(options), str(program), scenario.name]
    for _ in range(options.repeat):
        for name, twin in scenario.twins.items():
            outcome = run_gate(options.prefix, flags, [*command, name], options.timeout)
            if problems := twin.problems(outcome):
                return [f"{name}: {problem}" for problem in problems], outcome.output
    return [], ""


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add, environment = parser.add_argument, os.environ.get
    add("sources", nargs="+")
    add("--prefix", default=WORKSPACE / "out/bin/tools/prefix", help="an installed racegate")
    add("--arch", default=platform.machine(), choices=["aarch64", "x86_64"])
    add("--plain", action="store_true", help="build with g++ and Intel's libittnotify.a")
    add("--gcc", action="store_true", help="build with g++ and its -fsanitize=thread")
    add("--own-itt", action="store_true", help="with --plain, use racegate's ITT headers instead")
    add("--later-qemu", metavar="CPU", help="run on this -cpu of the QEMU that tools/setup fetches")
    add("--flag", action="append", default=[], help="for the compiler, as in --flag=-ltbb")
    add("--run-flag", action="append", default=[], help="for `racegate run`")
    add("--env", action="append", default=[], metavar="NAME=VALUE")
    add("--filter", default=environment("SCENARIO_FILTER") or environment("TESTBRIDGE_TEST_ONLY"))
    add("--without", action="append", default=[], metavar="NAME", help="leave this scenario out")
    add("--repeat", type=int, default=int(environment("SCENARIO_REPEAT", "1")))
    add("--timeout", type=float, default=60, help="seconds for one run")
    add("--log-lines", type=int, default=60, help="how much of a failed run's output to show")
    add("--keep", type=Path, metavar="FILE", help="where to leave the program")
    options = parser.parse_args()
    if options.repeat < 1:
        parser.error("--repeat must be 1 or more")
    return options


def main() -> int:
    options = parse_options()
    os.environ.update(setting.split("=", 1) for setting in options.env)
    with tempfile.TemporaryDirectory() as folder:
        program = (options.keep or Path(folder, "scenarios")).absolute()
        for command in build_commands(options, program):
            if subprocess.run(command, check=False).returncode != 0:
                sys.exit(f"does not build: {shlex.join(command)}")
        listing = subprocess.run(
            [*emulator_for(options), program, "list"], capture_output=True, text=True, check=False
        )
        try:
            scenarios = read_scenarios(listing.stdout)
        except ValueError as error:
            sys.exit(str(error))
        chosen = [each for each in scenarios if re.search(options.filter or "", each.name)]
        chosen = [each for each in chosen if each.name not in options.without]
        if not chosen:
            sys.exit(f"no scenario to run, of {len(scenarios)}\n{listing.stderr}")
        verdicts = Verdicts(options.log_lines)
        for scenario in chosen:
            verdicts.add(scenario.name, *check(options, program, scenario))
    return verdicts.finish()


if __name__ == "__main__":
    sys.exit(main())
