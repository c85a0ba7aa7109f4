load("//analyzer/runtime:runtime.bzl", "runtime_library")

runtime_library(
    name = "modules",
    outside_deps = [
        "//analyzer/abi",
        "//analyzer/base/backports:loaded_objects",
    ],
    deps = ["events"],
)
