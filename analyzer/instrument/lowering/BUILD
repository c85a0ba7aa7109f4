load("//analyzer/instrument:pass.bzl", "pass_sources")

pass_sources(
    name = "lowering",
    deps = ["//analyzer/instrument/ir"],
)
