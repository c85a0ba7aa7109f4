load("//testdata/harness:scenario.bzl", "scenario_test")

scenario_test(
    name = "scale_test",
    srcs = [
        "bulk.cc",
        "scale.cc",
        "scattered.cc",
        "//testdata/programs/locks:mutex.h",
        "//testdata/programs/sync:handover.h",
    ],
)

sh_test(
    name = "surroundings_test",
    srcs = ["surroundings_test.py"],
    data = glob(["surroundings/*"]) + [
        "//testdata/harness:runner_files",
        "//testdata/programs/sync:handover.h",
        "//tools:prefix",
    ],
)
