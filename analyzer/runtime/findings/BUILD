load("//analyzer/runtime:runtime.bzl", "runtime_library")

runtime_library(
    name = "findings",
    deps = [
        "machine_code",
        "windows",
    ],
)
