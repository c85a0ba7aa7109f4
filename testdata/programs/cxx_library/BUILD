load("//testdata/harness:scenario.bzl", "scenario_test")

exports_files(
    ["conflict.h"],
    visibility = ["//testdata/programs/versions:__pkg__"],
)

# What stays out of line depends on the library, the standard and the optimization level.
[scenario_test(
    name = name + "_test",
    srcs = [
        "conflict.h",
        "objects.cc",
        "streams.cc",
        "//testdata/programs/sync:handover.h",
    ],
    archs = archs,
    copts = copts,
    standard = standard,
) for name, standard, copts, archs in [
    (
        "libstdcxx14",
        "c++14",
        ["-O0"],
        ["host"],
    ),
    (
        "libstdcxx17",
        "c++17",
        [],
        [
            "host",
            "aarch64",
        ],
    ),
    (
        "libstdcxx20",
        "c++20",
        ["-O0"],
        ["host"],
    ),
    (
        "old_abi",
        "c++17",
        ["-D_GLIBCXX_USE_CXX11_ABI=0"],
        ["host"],
    ),
    (
        "libcxx14",
        "c++14",
        ["-stdlib=libc++"],
        ["host"],
    ),
    (
        "libcxx17",
        "c++17",
        [
            "-stdlib=libc++",
            "-O0",
        ],
        ["host"],
    ),
    (
        "libcxx20",
        "c++20",
        ["-stdlib=libc++"],
        ["host"],
    ),
]]
