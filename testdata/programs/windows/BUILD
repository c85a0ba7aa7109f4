load("//testdata/harness:scenario.bzl", "scenario_test")

SOURCES = [
    "counters.cc",
    "access_groups.cc",
    "memory.cc",
    "order.cc",
    "statistics.cc",
    "wording.cc",
    "workers.h",
]

scenario_test(
    name = "one_worker_test",
    srcs = SOURCES,
)

scenario_test(
    name = "two_workers_test",
    srcs = SOURCES,
    archs = ["aarch64"],
    copts = ["-O3"],
    env = {"WORKERS": "2"},
)

scenario_test(
    name = "unoptimized_test",
    srcs = [
        "counters.cc",
        "memory.cc",
        "workers.h",
    ],
    copts = ["-O0"],
)

scenario_test(
    name = "compute_library_test",
    srcs = ["compute_library.cc"],
    archs = ["aarch64"],
    linkopts = [
        "-larm_compute",
        "-larm_compute_core",
    ],
)

sh_test(
    name = "programs_test",
    srcs = ["programs_test.py"],
    data = [
        "c_form.c",
        "lock_suite.cc",
        "model.cc",
        "plugin.c",
        "scale.cc",
        "//analyzer/abi:abi.h",
        "//testdata/harness:runner_files",
        "//tools:prefix",
    ],
)
