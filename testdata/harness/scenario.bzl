"""End-to-end tests made of scenarios; see docs/development.md."""

load("//tools/toolchain:cpu.bzl", "HOST_CPU")

def scenario_test(
        name,
        srcs,
        archs = ["host"],
        standard = "c++20",
        copts = [],
        linkopts = [],
        run_flags = [],
        env = {},
        plain = False,
        own_itt = False,
        gcc = False,
        without = [],
        later_qemu = "",
        data = [],
        tags = [],
        size = "medium",
        **kwargs):
    """Builds scenarios with the installed racegate, and runs each both ways under it.

    Args:
      name: The test. With several `archs`, a suite of the tests NAME_ARCH.
      srcs: Sources and headers, which become one program.
      archs: Any of "host", "x86_64" and "aarch64". The other processor runs under QEMU.
      standard: "c++14", "c++17" or "c++20".
      copts: Compiler flags, after "-O2 -g".
      linkopts: Linker flags, such as "-ltbb".
      run_flags: Options for `racegate run`.
      env: Environment variables for the compiler and the runs.
      plain: Build with g++ against Intel's libittnotify.a, with no instrumentation.
      own_itt: With `plain`, use racegate's ITT headers instead, as the other processor always does.
      gcc: Build with g++ and the flags that `racegate gcc-flags` prints.
      without: The names of scenarios to leave out.
      later_qemu: Run on this -cpu of a QEMU that has SME2, which Debian's lacks.
      data: Files that the scenarios need.
      tags: As for any test.
      size: As for any test.
      **kwargs: Other attributes of a test.
    """
    args = ["--prefix=tools/prefix"] + (["--plain"] if plain else [])
    args += ["--own-itt"] if own_itt else []
    args += ["--gcc"] if gcc else []
    args += ["--without=" + scenario for scenario in without]
    args += ["--later-qemu=" + later_qemu] if later_qemu else []
    tags = tags + (["needs-qemu"] if later_qemu else [])
    args += ["'--flag=%s'" % flag for flag in ["-std=" + standard] + copts + linkopts]
    args += ["'--run-flag=%s'" % flag for flag in run_flags]
    args += ["'--env=%s=%s'" % setting for setting in env.items()]
    args += ["$(rootpath %s)" % src for src in srcs if not src.endswith((".h", ".inc"))]

    cpus = depset([HOST_CPU if arch == "host" else arch for arch in archs]).to_list()
    names = {cpu: name if len(archs) == 1 else name + "_" + cpu for cpu in cpus}
    for cpu, test in names.items():
        native.sh_test(
            name = test,
            srcs = ["//testdata/harness:run_scenarios.py"],
            args = args + ["--arch=" + cpu],
            data = srcs + data + ["//testdata/harness:runner_files", "//tools:prefix"],
            size = size,
            tags = tags + (["needs-ittapi"] if plain and not own_itt and cpu == HOST_CPU else []),
            # An Arm host has no x86-64 libraries to test against.
            target_compatible_with = ["@platforms//cpu:x86_64"] if cpu == "x86_64" else [],
            **kwargs
        )
    if len(archs) > 1:
        native.test_suite(name = name, tests = names.values())
