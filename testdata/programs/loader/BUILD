sh_test(
    name = "loader_test",
    srcs = ["loader_test.py"],
    data = glob(["*.c"]) + [
        "//testdata/harness:runner_files",
        "//tools:prefix",
    ],
)
