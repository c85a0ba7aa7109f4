load("//testdata/harness:scenario.bzl", "scenario_test")

scenario_test(
    name = "endings_test",
    srcs = [
        "endings.cc",
        "pending_race.h",
    ],
    archs = [
        "host",
        "aarch64",
    ],
)

scenario_test(
    name = "children_test",
    srcs = [
        "children.cc",
        "pending_race.h",
    ],
)

scenario_test(
    name = "clones_test",
    srcs = [
        "clones.cc",
        "//testdata/programs/sync:handover.h",
    ],
)
