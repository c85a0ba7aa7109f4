load("//testdata/harness:scenario.bzl", "scenario_test")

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
