load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "writers",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkstatic = True,
    visibility = ["//reports:__subpackages__"],
    deps = ["//reports/policy"],
)
