load("//testdata/harness:scenario.bzl", "scenario_test")

exports_files(
    ["abseil.cc"],
    visibility = ["//testdata/programs/versions:__pkg__"],
)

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

scenario_test(
    name = "static_abseil_test",
    srcs = [
        "abseil.cc",
        "//testdata/programs/itt:threads.h",
    ],
    linkopts = ["-l:libabsl_%s.a" % part for part in [
        "synchronization",
        "graphcycles_internal",
        "stacktrace",
        "symbolize",
        "debugging_internal",
        "demangle_internal",
        "malloc_internal",
        "time",
        "time_zone",
        "int128",
        "base",
        "raw_logging_internal",
        "spinlock_wait",
    ]],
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
