load("//testdata/harness:scenario.bzl", "scenario_test")

sh_test(
    name = "oracle_test",
    srcs = ["oracle_test.py"],
    data = [
        "actions.cc",
        "driver.cc",
        "model.py",
        "plans.py",
        "steps.h",
        "//testdata/harness:runner_files",
        "//tools:prefix",
    ],
)

scenario_test(
    name = "reuse_test",
    srcs = [
        "reuse.cc",
        "//testdata/programs/sync:handover.h",
    ],
)

scenario_test(
    name = "tags_test",
    srcs = [
        "tags.cc",
        "//testdata/programs/sync:handover.h",
    ],
    archs = ["aarch64"],
)
