load("//analyzer/engine:engine.bzl", "engine_library")

engine_library(
    name = "shadow",
    deps = ["//analyzer/engine/clocks"],
)
