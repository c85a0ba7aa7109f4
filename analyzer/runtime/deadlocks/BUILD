load("//analyzer/runtime:runtime.bzl", "runtime_library")

runtime_library(
    name = "deadlocks",
    deps = ["process"],
)
