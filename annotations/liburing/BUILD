load("//analyzer/base:guest.bzl", "guest_library")

guest_library(
    name = "liburing",
    srcs = glob(["*.cc"]),
    visibility = ["//annotations:__subpackages__"],
    deps = [
        "//analyzer/runtime/api",
        "//annotations/support",
    ],
    alwayslink = True,
)
