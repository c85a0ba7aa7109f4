load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "assembly",
    srcs = ["caller_frame.h"] + select({
        "@platforms//cpu:aarch64": [
            "requests_aarch64.cc",
            "streaming_aarch64.S",
            "trampolines_aarch64.S",
        ],
        "@platforms//cpu:x86_64": [
            "requests_x86_64.cc",
            "trampolines_x86_64.S",
        ],
    }),
    copts = ["-fno-exceptions"],
    visibility = ["//analyzer:__subpackages__"],
    deps = [
        ":vector_state",
        "//analyzer/abi",
        "//analyzer/abi/x86",
    ],
    alwayslink = True,
)

cc_library(
    name = "vector_state",
    textual_hdrs = ["vector_state_x86_64.inc"],
    visibility = ["//analyzer/runtime/calls:__pkg__"],
)

# For the test that links the trampolines with a stand-in for the runtime.
filegroup(
    name = "sources",
    srcs = glob(["*"]) + [
        "//analyzer/abi:abi.h",
        "//analyzer/abi:assembly_hooks.h",
        "//analyzer/abi:layout.h",
    ],
    visibility = ["//analyzer/instrument:__subpackages__"],
)
