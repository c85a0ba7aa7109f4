load("//analyzer/base:guest.bzl", "guest_library")

guest_library(
    name = "liburcu",
    srcs = glob(["*.cc"]),
    visibility = ["//annotations:__subpackages__"],
    deps = [
        "//analyzer/abi",
        "//analyzer/base",
        "//analyzer/runtime/api",
        "//annotations/support",
    ],
    alwayslink = True,
)
