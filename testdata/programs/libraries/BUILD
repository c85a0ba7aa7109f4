load("//testdata/harness:scenario.bzl", "scenario_test")

sh_test(
    name = "libraries_test",
    size = "medium",
    srcs = ["libraries_test.sh"],
    args = ["$(rootpath @llvm//:bin/clang)"],
    data = [
        "gemmlowp.cc",
        "halves.h",
        "portable_simd.cc",
        "//testdata/harness:run_scenarios.py",
        "//testdata/harness:runner_files",
        "//tools:prefix",
        "@llvm//:bin/clang",
    ],
)

scenario_test(
    name = "pthreadpool_test",
    srcs = ["pthreadpool.cc"],
    archs = [
        "host",
        "aarch64",
    ],
    linkopts = ["-lpthreadpool"],
)
