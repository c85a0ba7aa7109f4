load("//analyzer/runtime:runtime.bzl", "runtime_library")

runtime_library(
    name = "lock_order",
    deps = ["sync"],
)
