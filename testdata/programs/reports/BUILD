load("//testdata/harness:scenario.bzl", "scenario_test")

scenario_test(
    name = "causes_test",
    srcs = ["causes.cc"],
)

sh_test(
    name = "baseline_test",
    srcs = ["baseline_test.py"],
    data = [
        "callers.cc",
        "//tools:prefix",
    ],
)

sh_test(
    name = "edits_test",
    srcs = ["edits_test.py"],
    data = ["//tools:prefix"],
)

sh_test(
    name = "declarations_test",
    srcs = ["declarations_test.py"],
    data = ["//tools:prefix"],
)

sh_test(
    name = "real_binaries_test",
    srcs = ["real_binaries_test.py"],
    data = ["//tools:prefix"],
)

sh_test(
    name = "version1_test",
    srcs = ["version1_test.py"],
    data = glob(["version*/**"]) + ["//tools:prefix"],
)

sh_test(
    name = "numbers_test",
    srcs = ["numbers_test.py"],
    data = [
        "generated_kernels.cc",
        "//analyzer/abi:abi.h",
        "//testdata/harness:runner_files",
        "//tools:prefix",
    ],
)

sh_test(
    name = "hiding_test",
    srcs = ["hiding_test.py"],
    data = [
        "hidden_statements.cc",
        "//tools:prefix",
    ],
)
