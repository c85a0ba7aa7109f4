load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "api",
    hdrs = glob(["*.h"]),
    visibility = [
        "//analyzer/runtime:__subpackages__",
        "//annotations:__subpackages__",
    ],
    deps = [
        "//analyzer/abi",
        "//analyzer/records:format",
    ],
)
