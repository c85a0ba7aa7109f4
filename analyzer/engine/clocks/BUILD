load("//analyzer/engine:engine.bzl", "engine_library")

engine_library(
    name = "clocks",
)
