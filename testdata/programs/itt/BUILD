load("//testdata/harness:scenario.bzl", "scenario_test")

exports_files(
    ["threads.h"],
    visibility = ["//testdata/programs:__subpackages__"],
)

SCENARIOS = [
    "jit.cc",
    "legacy.cc",
    "misuse.cc",
    "modern.cc",
    "threads.h",
]

# On AArch64, the program's machine code would be checked as well.
NOTIFICATIONS_ONLY = ["--trust=scenarios"]

scenario_test(
    name = "intel_library_test",
    srcs = SCENARIOS,
    plain = True,
    run_flags = NOTIFICATIONS_ONLY,
)

scenario_test(
    name = "own_headers_test",
    srcs = SCENARIOS,
    archs = [
        "host",
        "aarch64",
    ],
    own_itt = True,
    plain = True,
    run_flags = NOTIFICATIONS_ONLY,
)
