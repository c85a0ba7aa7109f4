load("//testdata/harness:program.bzl", "racegate_program")
load("//testdata/harness:scenario.bzl", "scenario_test")

SOURCES = glob(
    [
        "*.cc",
        "*.h",
    ],
    exclude = ["eigen.cc"],
)

[racegate_program(
    name = name,
    testonly = True,
    srcs = SOURCES,
    cpu = "aarch64",
    instrumented = name == "suite",
    deps = [
        "@googletest//:gtest",
        "@tbb",
    ],
) for name in [
    "plain_suite",
    "suite",
]]

sh_test(
    name = "suite_test",
    srcs = ["suite_test.py"],
    data = SOURCES + [
        ":plain_suite",
        ":suite",
        "//testdata/harness:runner_files",
        "//tools:prefix",
    ],
)

scenario_test(
    name = "eigen_test",
    srcs = ["eigen.cc"],
    archs = ["aarch64"],
    copts = ["-isystem/usr/include/eigen3"],
)
