"""The versions of glibc and clang that tools/setup fetches, and ways to run with them."""

import os
import platform
import shlex
import tempfile
from pathlib import Path

HOST = platform.machine()
GLIBCS = ["2.28", "2.39"]
LOADERS = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}


def fetched(name: str) -> Path:
    folder = Path(os.environ["RACEGATE_PLATFORMS_ROOT"], name)
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder} is missing: tools/setup fetches it")
    return folder


def sysroot(glibc: str, cpu: str = HOST) -> Path:
    return fetched(f"glibc-{glibc}") / f"{cpu}-conda-linux-gnu/sysroot"


def loader(glibc: str) -> Path:
    return sysroot(glibc) / "lib64" / LOADERS[HOST]


def compiler(clang: str, glibc: str, scratch: Path) -> str:
    """Returns conda's clang, as a script whose programs build against that glibc and run on it."""
    conda = fetched(f"clang-{clang}")
    words = [
        f"{conda}/bin/clang",
        # It would add the headers of conda's other libraries, such as its own iconv.h.
        "--no-default-config",
        "--start-no-unused-arguments",
        f"--sysroot={sysroot(glibc)}",
        f"-Wl,--dynamic-linker={loader(glibc)}",
        f"-Wl,--disable-new-dtags,-rpath,{loader(glibc).parent}:{conda}/lib",
        f"-L{conda}/lib",
        "--end-no-unused-arguments",
    ]
    script = Path(tempfile.mkdtemp(dir=scratch), f"clang-{clang}")
    script.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    script.chmod(0o755)
    return str(script)
