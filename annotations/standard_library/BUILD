load("//analyzer/base:guest.bzl", "guest_library")

guest_library(
    name = "standard_library",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    one_unit = True,
    visibility = ["//annotations:__subpackages__"],
    deps = [
        "//analyzer/abi",
        "//analyzer/base",
        "//analyzer/runtime/api",
        "//annotations/support",
    ],
    alwayslink = True,
)
