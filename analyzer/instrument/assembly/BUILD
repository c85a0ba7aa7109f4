load("@rules_cc//cc:defs.bzl", "cc_library")

[cc_library(
    name = "inline_assembly_" + version,
    srcs = ["inline_assembly.cc"],
    hdrs = ["inline_assembly.h"],
    visibility = ["//analyzer/instrument:__pkg__"],
    deps = [repository + "//:headers"],
) for version, repository in [
    ("19", "@llvm"),
    ("22", "@llvm22"),
]]
