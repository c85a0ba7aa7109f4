load("@rules_cc//cc:defs.bzl", "cc_test")
load("//analyzer/base:guest.bzl", "guest_library")

guest_library(
    name = "engine",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    one_unit = True,
    visibility = ["//analyzer/runtime:__subpackages__"],
    deps = ["//analyzer/base"],
)

cc_test(
    name = "engine_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":engine",
        "@googletest//:gtest_main",
    ],
)
