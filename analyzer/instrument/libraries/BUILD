load("//analyzer/instrument:pass.bzl", "pass_sources")

pass_sources(
    name = "libraries",
    deps = ["//analyzer/instrument/ir"],
)
