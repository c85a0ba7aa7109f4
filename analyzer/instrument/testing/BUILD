VERSIONS = [
    "19",
    "22",
]

# The tests compile these themselves, with flags of their own.
filegroup(
    name = "inputs",
    srcs = glob([
        "*.cc",
        "*.h",
        "*.py",
    ]) + ["//analyzer/abi:abi.h"],
)

[sh_test(
    name = "programs_%s_test" % version,
    srcs = ["programs_test.py"],
    args = [version],
    data = [
        ":inputs",
        "//analyzer/instrument:racegate_pass_%s.so" % version,
    ],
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
