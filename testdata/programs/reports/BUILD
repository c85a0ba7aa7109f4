sh_test(
    name = "real_binaries_test",
    srcs = ["real_binaries_test.py"],
    data = ["//tools:prefix"],
)
