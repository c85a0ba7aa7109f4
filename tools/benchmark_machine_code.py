"""AArch64 programs that racegate did not build, for tools/benchmark. All of them are cached."""

import platform
from pathlib import Path

from benchmark_projects import cached, install, shell

GOOGLETEST = "/usr/src/googletest/googletest"
GXX = "aarch64-linux-gnu-g++ -O2 -pthread"
PACKAGES = ["dav1d", "x264", "zstd", "libtbb-dev", "libarm-compute20"]
# Those of projects.toml. `--check NAME` names both the program and its library.
PROJECTS = ["dav1d", "x264", "zstd"]
LARGE_LIBRARIES = ["libarm_compute", "libarm_compute_core"]


def unpack(folder: Path) -> Path:
    """Unpacks the packages and all that they need, with an apt state of its own."""
    apt = """apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 \
        -o APT::Update::Post-Invoke= -o Dir::State::status=/dev/null \
        -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" """
    shell(
        f"""mkdir -p lists/partial archives/partial
        {apt} update
        {apt} install -y --download-only --no-install-recommends {" ".join(PACKAGES)}
        for package in archives/*.deb; do dpkg-deb -x "$package" root; done""",
        folder,
    )
    return folder / "root"


def debian_root() -> Path:
    """Where the packages' files are. An Arm host installs them."""
    if platform.machine() != "aarch64":
        return cached("arm64", PACKAGES, unpack)
    install(PACKAGES)
    return Path("/")


def emulator() -> list[str]:
    return [] if debian_root() == Path("/") else ["qemu-aarch64", "-L", str(debian_root())]


def build(name: str, sources: list[Path], flags: str, prepare: str = "true") -> Path:
    """Builds with GCC alone."""
    units = " ".join(f'"{source}"' for source in sources if source.suffix == ".cc")
    command = f"{prepare}\n{GXX} -std=c++20 {units} {flags} -o program"

    def make(folder: Path) -> Path:
        shell(command, folder)
        return folder / "program"

    return cached(name, (command, [source.read_text() for source in sources]), make)


def neon_suite(workspace: Path) -> Path:
    kernels = workspace / "testdata/kernels"
    sources = sorted({*kernels.glob("*.cc"), *kernels.glob("*.h")} - {kernels / "eigen.cc"})
    headers = workspace / "annotations/include"
    folders = [workspace, headers, headers / "racegate/itt", f"{GOOGLETEST}/include"]
    includes = " ".join(f'-I"{folder}"' for folder in folders)
    gtest = f"{GXX} -I{GOOGLETEST} -I{GOOGLETEST}/include -c {GOOGLETEST}/src/gtest-all.cc"
    usr = debian_root() / "usr"
    tbb = f'-idirafter "{usr}/include" "{usr}/lib/aarch64-linux-gnu/libtbb.so"'
    return build("neon-suite", sources, f"{includes} gtest-all.o {tbb}", gtest)


def with_large_libraries(source: Path) -> tuple[Path, int]:
    """Returns a program that loads LARGE_LIBRARIES, and their size in bytes."""
    folder = debian_root() / "usr/lib/aarch64-linux-gnu"
    files = [min(folder.glob(f"{name}.so.*")) for name in LARGE_LIBRARIES]
    flags = "-Wl,--no-as-needed,--allow-shlib-undefined " + " ".join(f'"{f}"' for f in files)
    return build("large-libraries", [source], flags), sum(file.stat().st_size for file in files)
