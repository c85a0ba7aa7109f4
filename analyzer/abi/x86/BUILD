load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "x86",
    hdrs = ["hooks.h"],
    visibility = ["//analyzer:__subpackages__"],
)
