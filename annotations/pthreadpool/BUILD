load("//analyzer/base:guest.bzl", "guest_library")

guest_library(
    name = "pthreadpool",
    srcs = ["tiles.cc"],
    # A task's exception unwinds through the model.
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
