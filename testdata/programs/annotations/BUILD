load("//testdata/harness:scenario.bzl", "scenario_test")

scenario_test(
    name = "tsan_test",
    srcs = [
        "tsan.cc",
        "//testdata/programs/itt:threads.h",
    ],
)

scenario_test(
    name = "abseil_test",
    srcs = [
        "abseil.cc",
        "//testdata/programs/itt:threads.h",
    ],
    linkopts = [
        "-labsl_base",
        "-labsl_raw_logging_internal",
        "-labsl_spinlock_wait",
        "-labsl_synchronization",
        "-labsl_time",
    ],
)

sh_test(
    name = "habits_test",
    srcs = ["habits_test.py"],
    data = glob(["habits/*"]) + ["//testdata/programs/command:support"],
)

sh_test(
    name = "loading_test",
    srcs = ["loading_test.py"],
    data = glob(["loading/*"]) + [
        "//testdata/harness:run_scenarios.py",
        "//testdata/harness:runner_files",
        "//tools:prefix",
    ],
    tags = ["needs-ittapi"],
)
