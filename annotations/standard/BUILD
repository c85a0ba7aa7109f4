load("//analyzer/base:guest.bzl", "guest_library")

guest_library(
    name = "standard",
    srcs = glob(["*.cc"]),
    visibility = ["//annotations:__subpackages__"],
    deps = [
        "//analyzer/abi",
        "//analyzer/runtime/api",
    ],
    alwayslink = True,
)
