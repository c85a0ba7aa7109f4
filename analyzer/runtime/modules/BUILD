load("//analyzer/runtime:runtime.bzl", "runtime_library")

runtime_library(
    name = "modules",
    deps = ["events"],
)
