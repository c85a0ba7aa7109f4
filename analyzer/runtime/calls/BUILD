load("//analyzer/base:guest.bzl", "guest_library")

guest_library(
    name = "calls",
    srcs = ["filter.cc"] + select({
        "@platforms//cpu:aarch64": ["trampolines_aarch64.S"],
        "@platforms//cpu:x86_64": ["trampolines_x86_64.S"],
    }),
    # The filter runs before the vector registers are saved.
    copts = ["-mno-implicit-float"],
    visibility = ["//analyzer/runtime:__pkg__"],
    deps = [
        "//analyzer/abi",
        "//analyzer/runtime/assembly:vector_state",
        "//analyzer/runtime/unchecked_calls",
    ],
    alwayslink = True,
)
