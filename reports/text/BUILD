load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "text",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkstatic = True,
    visibility = ["//reports:__subpackages__"],
    deps = ["@llvm//:support"],
)
