load("//analyzer/runtime:runtime.bzl", "runtime_library")

runtime_library(
    name = "process",
    deps = ["machine_code"],
)
