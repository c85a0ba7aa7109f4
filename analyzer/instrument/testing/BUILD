VERSIONS = [
    "19",
    "22",
]

# From conda-forge, since Debian 12 has none.
OLDEST = "17"

# The tests compile these themselves, with flags of their own.
filegroup(
    name = "inputs",
    srcs = glob([
        "*.cc",
        "*.h",
        "*.py",
    ]) + [
        "//analyzer/abi:abi.h",
        "//analyzer/abi:calls.h",
        "//analyzer/abi:cxx_library.h",
    ],
)

[sh_test(
    name = "programs_%s_test" % version,
    srcs = ["programs_test.py"],
    args = [
        version,
        "ProgramsTest",
    ],
    data = [
        ":inputs",
        "//analyzer/instrument:racegate_pass_%s.so" % version,
    ],
    tags = ["needs-platforms"] if version == OLDEST else [],
) for version in [OLDEST] + VERSIONS]

[sh_test(
    name = "sme_%s_test" % version,
    srcs = ["programs_test.py"],
    args = [
        version,
        "SmeTest",
    ],
    data = [
        ":inputs",
        "//analyzer/instrument:racegate_pass_%s.so" % version,
        "//analyzer/runtime/assembly:sources",
    ],
    tags = ["needs-qemu"],
) for version in VERSIONS]

[sh_test(
    name = "differential_%s_test" % version,
    srcs = ["differential_test.py"],
    args = [version] + arguments,
    data = [
        ":inputs",
        "//analyzer/instrument:racegate_pass_%s.so" % version,
    ],
) for version, arguments in [
    (
        "19",
        [
            "0",
            "120",
            "-O2",
            "-Os",
        ],
    ),
    (
        "22",
        [
            "1000",
            "120",
            "-O1",
            "-O3",
        ],
    ),
]]

[sh_test(
    name = "rounding_%s_test" % version,
    srcs = ["rounding_test.py"],
    args = [version] + arguments,
    data = [
        ":inputs",
        "//analyzer/instrument:racegate_pass_%s.so" % version,
    ],
) for version, arguments in [
    (
        "19",
        [
            "100",
            "66",
            "'aarch64 -O2'",
            "'aarch64 -O2 -ffp-contract=fast'",
            "'aarch64 -O3 -ffast-math'",
            "'aarch64 -O2 -ffp-contract=fast -march=armv8.2-a+sve'",
            "'x86_64 -O0 -mavx2 -mfma -ffp-contract=fast'",
            "'x86_64 -O2 -mavx2 -mfma -ffp-contract=fast'",
            "'x86_64 -O2 -march=haswell -ffast-math'",
        ],
    ),
    (
        "22",
        [
            "1000",
            "66",
            "'aarch64 -O3 -ffp-contract=fast'",
            "'aarch64 -O2 -ffast-math'",
            "'x86_64 -Os -mavx2 -mfma -ffp-contract=fast'",
            "'x86_64 -O3 -mavx2 -mfma -ffast-math'",
        ],
    ),
]]

sh_test(
    name = "inspectors_test",
    srcs = ["differential_test.py"],
    args = [
        "19",
        "2000",
        "120",
        "'-O2 -ffast-math'",
    ],
    data = [
        ":inputs",
        "//analyzer/instrument:racegate_pass_19.so",
    ],
)
