load("@racegate//tools/integration/bazel:runner.bzl", "racegate_runner")
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

# Only a workspace with a baseline, suppressions or options needs a runner of its own.
racegate_runner(
    name = "racegate",
    baseline = "racegate.baseline",
)

cc_library(
    name = "square",
    srcs = [
        "schedule.cc",
        "square.cc",
    ],
    hdrs = ["kernels.h"],
    linkopts = ["-pthread"],
    linkstatic = True,
)

cc_library(
    name = "halve",
    srcs = ["halve.cc"],
    hdrs = ["kernels.h"],
)

cc_binary(
    name = "libnegate.so",
    srcs = [
        "kernels.h",
        "negate.c",
    ],
    linkshared = True,
)

[cc_test(
    name = name + "_test",
    size = "small",
    srcs = ["kernels_test.cc"],
    args = [argument],
    data = [":libnegate.so"],
    linkopts = ["-ldl"],
    deps = [
        ":halve",
        ":square",
    ],
) for name, argument in {
    "halve": "halve",
    "negate": "./libnegate.so",
    "square": "square",
}.items()]
