load("//analyzer/base:guest.bzl", "guest_library")

guest_library(
    name = "interceptors",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    one_unit = True,
    visibility = ["//analyzer/runtime:__pkg__"],
    deps = ["//analyzer/runtime:core"],
    alwayslink = True,
)
