load("//analyzer/runtime:runtime.bzl", "runtime_library")

runtime_library(
    name = "machine_code",
    outside_deps = ["//analyzer/patching:branches"],
    deps = ["memory"],
)
