load("//analyzer/instrument:pass.bzl", "pass_sources")

pass_sources(
    name = "loops",
    deps = ["//analyzer/instrument/ir"],
)
