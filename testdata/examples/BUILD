# kernels/ is a workspace of its own; .bazelrc keeps its BUILD file from making it a package here.
sh_test(
    name = "examples_test",
    size = "large",
    srcs = ["examples_test.py"],
    data = glob(["kernels/*"]) + [
        "//testdata/programs/command:support",
        "//tools:bazel",
    ],
    # It starts a Bazel of its own, which takes its offline repositories from this checkout.
    tags = ["no-sandbox"],
)

filegroup(
    name = "kernels",
    srcs = glob(["kernels/*"]),
    visibility = ["//testdata/platforms:__pkg__"],
)
