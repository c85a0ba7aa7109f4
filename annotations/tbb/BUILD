load("//analyzer/base:guest.bzl", "guest_library")

guest_library(
    name = "tbb",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    hdrs = ["fit.h"],
    # The user's exceptions unwind through these interposers.
    copts = ["-fexceptions"],
    visibility = ["//annotations:__subpackages__"],
    deps = [
        "//analyzer/abi",
        "//analyzer/base",
        "//analyzer/runtime/api",
        "//annotations/support",
    ],
    alwayslink = True,
)
