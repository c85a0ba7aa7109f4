load("//analyzer/base:guest.bzl", "guest_library")

guest_library(
    name = "compute_library",
    srcs = [
        "hooks.h",
        "kernels.cc",
    ],
    visibility = ["//annotations:__subpackages__"],
    deps = [
        "//analyzer/base",
        "//analyzer/runtime/api",
        "//annotations/support",
    ],
    alwayslink = True,
)
