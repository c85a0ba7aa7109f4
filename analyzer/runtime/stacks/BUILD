load("//analyzer/runtime:runtime.bzl", "runtime_library")

runtime_library(
    name = "stacks",
    deps = ["modules"],
)
