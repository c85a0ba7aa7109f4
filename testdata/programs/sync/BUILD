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

[scenario_test(
    name = name + "_test",
    srcs = [
        "asymmetric_fences.cc",
        "handover.h",
        "interruptions.cc",
        "sockets.cc",
    ],
    run_flags = run_flags,
) for name, run_flags in [
    ("kernel", []),
    (
        "kernel_explored",
        ["--explore=4"],
    ),
]]

scenario_test(
    name = "io_uring_test",
    srcs = [
        "handover.h",
        "io_uring.cc",
    ],
    linkopts = ["-luring"],
    tags = ["needs-io-uring"],
)

[scenario_test(
    name = "liburcu_%s_test" % name,
    srcs = [
        "handover.h",
        "liburcu.cc",
    ],
    copts = copts,
    linkopts = [
        "-lurcu-" + name.split("_")[0],
        "-lurcu-cds",
        "-lurcu-common",
    ],
    run_flags = ["--explore=4"] if name == "mb_inline" else [],
    standard = "c++17",
) for name, copts in [
    ("memb", []),
    (
        "memb_inline",
        ["-D_LGPL_SOURCE"],
    ),
    (
        "mb_inline",
        [
            "-DRCU_MB",
            "-D_LGPL_SOURCE",
        ],
    ),
    (
        "signal",
        ["-DRCU_SIGNAL"],
    ),
    (
        "bp",
        ["-DFLAVOR_BP"],
    ),
    (
        "qsbr",
        ["-DFLAVOR_QSBR"],
    ),
    (
        "qsbr_inline",
        [
            "-DFLAVOR_QSBR",
            "-D_LGPL_SOURCE",
        ],
    ),
]]

[scenario_test(
    name = name + "_test",
    srcs = ["instruction_barriers.cc"],
    archs = ["aarch64"],
    own_itt = plain,
    plain = plain,
) for name, plain in [
    ("instruction_barriers", False),
    ("patched_instruction_barriers", True),
]]
