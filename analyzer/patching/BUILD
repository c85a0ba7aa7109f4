load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "patching",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//analyzer/instrument/assembly/differential:__pkg__",
        "//tools/racegate:__pkg__",
    ],
    deps = [
        "//analyzer/abi",
        "//analyzer/disassembly",
        "//analyzer/instrument/assembly:footprint",
        "//analyzer/records:format",
        "@llvm//:symbolize",
    ],
)
