load("//testdata/harness:scenario.bzl", "scenario_test")

exports_files(
    ["handover.h"],
    visibility = ["//testdata/programs:__subpackages__"],
)

filegroup(
    name = "portable_scenarios",
    srcs = [
        "buffers.cc",
        "handover.h",
        "//analyzer/abi:wrapped_calls.h",
    ],
    visibility = ["//testdata/platforms:__pkg__"],
)

scenario_test(
    name = "posix_test",
    srcs = [
        "atomics.cc",
        "channels.cc",
        "handover.h",
        "lifetimes.cc",
        "making_and_ending.cc",
        "posix.cc",
        "shared_memory.cc",
    ],
    copts = ["-Wno-atomic-alignment"],
    linkopts = ["-latomic"],
)

# These depend on the processor's calling convention.
scenario_test(
    name = "libc_test",
    srcs = [
        "buffers.cc",
        "fibers.cc",
        "handover.h",
        "//analyzer/abi:wrapped_calls.h",
    ],
    archs = [
        "host",
        "aarch64",
    ],
)

[scenario_test(
    name = name + "_test",
    srcs = [
        "handover.h",
        "standard_library.cc",
    ],
    copts = [
        "-O1",
        "-stdlib=" + library,
    ],
    standard = standard,
) for name, library, standard in [
    ("libstdcxx", "libstdc++", "c++20"),
    ("libstdcxx14", "libstdc++", "c++14"),
    ("libstdcxx17", "libstdc++", "c++17"),
    ("libcxx", "libc++", "c++20"),
    ("libcxx14", "libc++", "c++14"),
    ("libcxx17", "libc++", "c++17"),
]]
