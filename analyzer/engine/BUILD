load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "engine",
    visibility = ["//analyzer/runtime:__subpackages__"],
    deps = [
        "//analyzer/engine/clocks",
        "//analyzer/engine/lock_order",
        "//analyzer/engine/shadow",
        "//analyzer/engine/windows",
    ],
)
