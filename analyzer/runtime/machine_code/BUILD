load("//analyzer/runtime:runtime.bzl", "runtime_library")

runtime_library(
    name = "machine_code",
    deps = ["memory"],
)
