load("//testdata/harness:scenario.bzl", "scenario_test")

RUNNER = [
    "//testdata/harness:run_scenarios.py",
    "//testdata/harness:runner_files",
    "//tools:prefix",
]

sh_test(
    name = "fit_test",
    srcs = ["fit_test.py"],
    data = RUNNER + [
        "host.cc",
        "later_library.cc",
        "loop.cc",
        "small_tbb.cc",
        "waiting_host.cc",
    ],
)

scenario_test(
    name = "later_headers_test",
    srcs = ["later_headers.cc"],
)

sh_test(
    name = "releases_test",
    srcs = ["releases_test.py"],
    data = RUNNER + [
        "cxx_library.cc",
        "loop.cc",
        "tbb.cc",
        "//testdata/programs/annotations:abseil.cc",
        "//testdata/programs/cxx_library:conflict.h",
        "//testdata/programs/itt:threads.h",
        "//testdata/programs/sync:handover.h",
        "//testdata/programs/tbb:arena.h",
    ],
    tags = ["needs-releases"],
    target_compatible_with = ["@platforms//cpu:x86_64"],
)
