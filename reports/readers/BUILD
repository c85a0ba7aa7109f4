load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "readers",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkstatic = True,
    visibility = ["//reports:__subpackages__"],
    deps = ["//reports/policy"],
)
