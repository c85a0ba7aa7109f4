load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "branches",
    hdrs = [
        "branches.h",
        "encodings.h",
    ],
    visibility = ["//analyzer/runtime/machine_code:__pkg__"],
)

cc_library(
    name = "patching",
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "branches.h",
            "encodings.h",
        ],
    ),
    visibility = [
        "//analyzer/instrument/assembly/differential:__pkg__",
        "//tools/racegate:__pkg__",
    ],
    deps = [
        ":branches",
        "//analyzer/abi",
        "//analyzer/disassembly",
        "//analyzer/instrument/assembly:footprint",
        "//analyzer/records:format",
        "@llvm//:symbolize",
    ],
)
