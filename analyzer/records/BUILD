load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "format",
    hdrs = glob(["*.h"]),
    visibility = [
        "//analyzer:__subpackages__",
        "//annotations:__subpackages__",
        "//reports:__subpackages__",
        "//tools:__subpackages__",
    ],
)
