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
    deps = [
        ":llvm_target",
        "@llvm//:disassemblers",
    ],
)

# Its user links LLVM, in parts or whole.
cc_library(
    name = "llvm_target",
    hdrs = ["llvm_target.h"],
    visibility = ["//analyzer/instrument/assembly:__pkg__"],
)
