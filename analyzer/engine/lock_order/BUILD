load("//analyzer/engine:engine.bzl", "engine_library")

engine_library(
    name = "lock_order",
    deps = ["//analyzer/engine/clocks"],
)
