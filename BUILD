# The sources are in analyzer, annotations, reports and tools; see docs/architecture.md.

exports_files(["MODULE.bazel"])

filegroup(
    name = "docs",
    srcs = ["README.md"] + glob(["docs/**"]),
    visibility = ["//tools:__pkg__"],
)
