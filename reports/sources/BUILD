load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "sources",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkstatic = True,
    visibility = ["//reports:__subpackages__"],
    deps = [
        "//analyzer/disassembly",
        "//analyzer/records:format",
        "//reports/model",
        "//reports/text",
        "@llvm//:symbolize",
    ],
)
