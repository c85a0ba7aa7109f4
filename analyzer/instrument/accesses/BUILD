load("//analyzer/instrument:pass.bzl", "pass_sources")

pass_sources(
    name = "accesses",
    deps = ["//analyzer/instrument/loops"],
)
