"""Builds programs with the pass and the recorder, and runs them."""

import functools
import os
import platform
import subprocess
import tempfile
from pathlib import Path

HOST = platform.machine()
TESTING = Path("analyzer/instrument/testing")
SCRATCH = Path(tempfile.mkdtemp(dir=os.environ.get("TEST_TMPDIR")))


def tool(version: str, name: str) -> str:
    """Returns Debian's, or else the one that tools/setup has fetched."""
    installed = f"/usr/lib/llvm-{version}/bin/{name}"
    fetched = f"{os.environ.get('RACEGATE_PLATFORMS_ROOT')}/clang-{version}/bin/{name}"
    return installed if os.path.exists(installed) else fetched


def clang(version: str, cpu: str) -> list[str]:
    # conda's clang would take the libraries of its own sysroot.
    machine = [f"--target={cpu}-linux-gnu", "--sysroot=/", "--no-default-config"]
    return [tool(version, "clang++"), *machine, "-std=c++20", "-I."]


def plugin(version: str) -> str:
    return str(Path(f"analyzer/instrument/racegate_pass_{version}.so").absolute())


def instrumenting_clang(version: str, cpu: str) -> list[str]:
    return [
        *clang(version, cpu),
        f"-fplugin={plugin(version)}",  # Only so that -mllvm knows the pass's option.
        f"-fpass-plugin={plugin(version)}",
        "-fexperimental-sanitize-metadata=atomics",
        *["-Xclang", "-fsanitize-address-use-after-scope"],
        *(["-fverify-intermediate-code"] if int(version) >= 18 else []),
        "-gline-tables-only",
    ]


def _new_path() -> str:
    return str(Path(tempfile.mkdtemp(dir=SCRATCH), "out"))


@functools.cache
def plain_object(cpu: str, source: Path, *flags: str) -> str:
    """Compiles a source without the pass."""
    path = _new_path()
    subprocess.run([*clang("19", cpu), *flags, "-c", source, "-o", path], check=True)
    return path


def build(version: str, cpu: str, arguments: list[str]) -> str:
    """Returns the program made of the recorder and `arguments`, whose sources get the pass."""
    path = _new_path()
    recorder = plain_object(cpu, TESTING / "recorder.cc")
    # A linker reads the bitcode of earlier versions too.
    linker = tool("19" if int(version) <= 19 else "22", "ld.lld")
    link = [f"--ld-path={linker}", "-no-pie", "-o", path, recorder]
    subprocess.run([*instrumenting_clang(version, cpu), *link, *arguments], check=True)
    return path


def frame_sizes(command: list[str]) -> dict[str, int]:
    """Runs the compiler, and returns the bytes of stack that each function takes."""
    path = _new_path()
    subprocess.run([*command, "-fstack-usage", "-c", "-o", path + ".o"], check=True)
    rows = [line.split("\t") for line in Path(path + ".su").read_text().splitlines()]
    return {place.split(":")[-1]: int(size) for place, size, _ in rows}


def has_avx2() -> bool:
    return "avx2" in Path("/proc/cpuinfo").read_text().split()


def run(cpu: str, program: str, sve_bytes: int = 0) -> str:
    """Returns what the program prints. It must succeed."""
    command = [program]
    if cpu != HOST or sve_bytes:
        model = ["-cpu", f"max,sve-default-vector-length={sve_bytes}"] if sve_bytes else []
        root = ["-L", f"/usr/{cpu}-linux-gnu"] if cpu != HOST else []
        command = [f"qemu-{cpu}", *model, *root, program]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=120, check=False)
    if result.returncode != 0:
        raise AssertionError(f"status {result.returncode}:\n{result.stdout[-4000:]}")
    return result.stdout
