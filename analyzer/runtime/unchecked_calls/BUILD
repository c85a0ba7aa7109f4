load("//analyzer/runtime:runtime.bzl", "runtime_library")

runtime_library(
    name = "unchecked_calls",
    deps = ["machine_code"],
)
