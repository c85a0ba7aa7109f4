load("//testdata/harness:scenario.bzl", "scenario_test")

scenario_test(
    name = "orders_test",
    srcs = ["orders.cc"],
    run_flags = ["--explore=150"],
)

scenario_test(
    name = "waits_test",
    srcs = ["waits.cc"],
    archs = [
        "host",
        "aarch64",
    ],
    run_flags = ["--explore=8"],
)

scenario_test(
    name = "libraries_test",
    srcs = ["libraries.cc"],
    copts = ["-fopenmp"],
    linkopts = ["-ltbb"],
    run_flags = ["--explore=40"],
)

scenario_test(
    name = "standstill_test",
    srcs = ["standstill.cc"],
)

sh_test(
    name = "memory_model_test",
    srcs = ["memory_model_test.py"],
    data = [
        "litmus.cc",
        "memory_model.py",
        "//testdata/harness:runner_files",
        "//tools:prefix",
    ],
)
