load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "disassembly",
    srcs = ["disassembler.cc"],
    hdrs = ["disassembler.h"],
    linkstatic = True,
    visibility = [
        "//analyzer/patching:__pkg__",
        "//reports/sources:__pkg__",
    ],
    deps = ["@llvm//:disassemblers"],
)
