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
        "lock_sets.cc",
        "misuse.cc",
        "mutex.h",
        "phases.cc",
        "publication.cc",
        "sandbox.cc",
        "//testdata/programs/sync:handover.h",
    ],
)
