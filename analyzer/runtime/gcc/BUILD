load("//analyzer/base:guest.bzl", "guest_library")

guest_library(
    name = "gcc",
    srcs = glob(["*.cc"]),
    # For atomics of 16 bytes.
    copts = select({
        "@platforms//cpu:x86_64": ["-mcx16"],
        "//conditions:default": [],
    }),
    one_unit = True,
    visibility = ["//analyzer/runtime:__pkg__"],
    deps = [
        "//analyzer/abi",
        "//analyzer/runtime/accesses",
        "//analyzer/runtime/api",
    ],
    alwayslink = True,
)
