load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "model",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkstatic = True,
    visibility = ["//reports:__subpackages__"],
    deps = [
        "//analyzer/records:format",
        "@llvm//:support",
    ],
)
