load("@rules_cc//cc:defs.bzl", "cc_library")

API = [
    "baseline.h",
    "collector.h",
    "escape.h",
    "gate.h",
    "model.h",
    "results.h",
    "suppressions.h",
    "text_writer.h",
    "writers.h",
]

cc_library(
    name = "reports",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = API + ["*_test.cc"],
    ),
    hdrs = API,
    linkstatic = True,
    visibility = ["//tools:__subpackages__"],
    deps = [
        "//analyzer/records:format",
        "@llvm//:support",
        "@llvm//:symbolize",
    ],
)
