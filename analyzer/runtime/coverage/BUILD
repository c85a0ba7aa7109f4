load("//analyzer/runtime:runtime.bzl", "runtime_library")

runtime_library(
    name = "coverage",
    deps = ["records"],
)
