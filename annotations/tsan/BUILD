load("//analyzer/base:guest.bzl", "guest_library")

guest_library(
    name = "tsan",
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
