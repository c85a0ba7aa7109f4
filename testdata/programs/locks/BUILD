load("//testdata/harness:scenario.bzl", "scenario_test")

exports_files(
    ["mutex.h"],
    visibility = ["//testdata/programs:__subpackages__"],
)

scenario_test(
    name = "locks_test",
    srcs = [
        "cycles.cc",
        "deadlocks.cc",
        "misuse.cc",
        "phases.cc",
        "mutex.h",
        "//testdata/programs/sync:handover.h",
    ],
)
