"""Builds real programs from Debian's source packages, and their inputs, for tools/benchmark.

testdata/benchmarks/projects.toml describes them. Sources, inputs and programs are cached.
"""

import hashlib
import inspect
import math
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
CACHE = Path(os.environ.get("RACEGATE_CACHE", USER_CACHE / "racegate")) / "projects"
APT_SOURCES = Path("/etc/apt/sources.list.d/debian.sources")


@dataclass
class Project:
    name: str
    package: str
    needs: list[str]
    build: str
    program: str
    input: str
    run: str
    races: str = ""


@dataclass
class Compiler:
    c: str
    cxx: str
    version: str = ""


def load(table: Path) -> list[Project]:
    return [Project(name, **fields) for name, fields in tomllib.loads(table.read_text()).items()]


def shell(command: str, folder: Path, **variables: object) -> None:
    """Runs a command, and shows its output only if it fails."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    script = ["sh", "-ec", f"exec 2>&1\n{command}"]
    done = subprocess.run(script, cwd=folder, env=environment, stdout=subprocess.PIPE)
    if done.returncode != 0:
        sys.exit(f"{done.stdout[-4000:].decode(errors='replace')}\nfailed: {command}")


def cached(name: str, key: object, make: Callable[[Path], Path]) -> Path:
    """Keeps the file or folder that `make` returns. `make` gets an empty folder to work in."""
    path = CACHE / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            made = make(Path(folder))
            if not path.exists():  # Another run may have been quicker.
                made.rename(path)
    return path


def make_text(folder: Path) -> Path:
    """Writes some 26 MB of words, whose frequencies follow Zipf's law."""
    rng = random.Random(1)
    letters = "eeeettaaooiinnsshhrrdlcumwfgypbvk"
    words = ["".join(rng.choices(letters, k=rng.randint(2, 9))) for _ in range(20000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    with open(folder / "text", "w") as out:
        for _ in range(330000):
            print(*rng.choices(words, cum_weights=weights, k=12), file=out)
    return folder / "text"


def make_clip(folder: Path) -> Path:
    """Writes 120 frames of 640x360 video: tiles of a grainy texture, each at its own speed."""
    rng = random.Random(1)
    texture = [
        bytes(
            int(120 + 60 * math.sin(x / 23 + 3 * math.sin(y / 41)) + 12 * rng.random())
            + (x // 19 * (y // 13) * 37) % 48
            for x in range(1024)
        )
        for y in range(768)
    ]
    speeds = [[(rng.uniform(0, 3), rng.uniform(0, 3)) for _ in range(8)] for _ in range(6)]
    with open(folder / "clip", "wb") as out:
        out.write(b"YUV4MPEG2 W640 H360 F30:1 Ip A1:1 C420jpeg\n")
        for frame in range(120):
            out.write(b"FRAME\n")
            for step, offset in (1, 0), (2, 7), (2, 19):
                for y in range(0, 360, step):
                    for tile, (across, down) in enumerate(speeds[y // 60]):
                        x = offset + tile * 80 + int(frame * across)
                        out.write(texture[y + int(frame * down)][x : x + 80 : step])
    return folder / "clip"


def fetch(package: str, folder: Path) -> Path:
    """Unpacks a source package from this machine's archives, with an apt state of its own."""
    for part in "parts", "lists/partial", "cache", "download":
        (folder / part).mkdir(parents=True)
    entries = re.sub(r"(?m)^Types:.*$", "Types: deb-src", APT_SOURCES.read_text())
    (folder / "parts/source.sources").write_text(entries)
    apt = """apt-get -qq -o Dir::Etc::SourceList="$STATE/none" -o Dir::Cache="$STATE/cache" \
        -o Dir::Etc::SourceParts="$STATE/parts" -o Dir::State::Lists="$STATE/lists" """
    shell(f"{apt} update; {apt} source {package}", folder / "download", STATE=folder)
    return next(path for path in (folder / "download").iterdir() if path.is_dir())


def install(packages: list[str]) -> None:
    needs = shlex.join(packages)
    command = f"apt-get -o DPkg::Lock::Timeout=300 install -y --no-install-recommends {needs}"
    shell(f"dpkg -s {needs} || {'' if os.geteuid() == 0 else 'sudo'} {command}", Path.cwd())


def install_needs(project: Project) -> None:
    install(["dpkg-dev", *project.needs])


def build(project: Project, compiler: Compiler) -> Path:
    """Returns the project's program, built by its own build system."""

    def make(folder: Path) -> Path:
        source = cached(project.package, "source", lambda work: fetch(project.package, work))
        tree = Path(shutil.copytree(source, folder / "tree", symlinks=True))
        tools = {"CC": compiler.c, "CXX": compiler.cxx}
        shell(project.build, tree, **tools, CFLAGS="-O2 -g", JOBS=os.cpu_count())
        return tree / project.program

    key = (project.build, project.program, compiler.c, compiler.version)
    return cached(project.name, key, make)


def input_of(project: Project) -> Path:
    samples = {
        name: cached(name.lower(), inspect.getsource(make), make)
        for name, make in {"TEXT": make_text, "CLIP": make_clip}.items()
        if f"${name}" in project.input
    }

    def make_input(folder: Path) -> Path:
        shell(project.input, folder, INPUT=folder / "input", **samples)
        return folder / "input"

    return cached("input", (project.input, samples), make_input)


def take_output(folder: Path) -> str:
    """Removes what a run wrote, and returns its digest, or nothing if it is missing or empty."""
    digests = ""
    for path in sorted(folder.glob("output*")):
        with open(path, "rb") as written:
            if path.stat().st_size:
                digests += hashlib.file_digest(written, "sha256").hexdigest()
        path.unlink()
    return digests
