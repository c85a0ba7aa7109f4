load("//analyzer/base:guest.bzl", "guest_library")

guest_library(
    name = "libgomp",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    one_unit = True,
    visibility = ["//annotations:__subpackages__"],
    deps = [
        "//analyzer/abi",
        "//analyzer/base",
        "//analyzer/records:format",
        "//analyzer/runtime/api",
        "//annotations/openmp",
        "//annotations/support",
    ],
    alwayslink = True,
)
