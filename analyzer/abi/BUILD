load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "abi",
    hdrs = glob(["*.h"]),
    visibility = [
        "//analyzer:__subpackages__",
        "//annotations:__subpackages__",
        "//tools:__subpackages__",
    ],
)

exports_files([
    "abi.h",
    "assembly_hooks.h",
    "calls.h",
    "cxx_library.h",
    "layout.h",
    "wrapped_calls.h",
])
