package(default_visibility = ["//visibility:public"])

exports_files([
    "run_scenarios.py",
    "scenario.h",
])

filegroup(
    name = "runner_files",
    srcs = [
        "expectations.py",
        "gate.py",
        "scenario.h",
    ],
)

sh_test(
    name = "expectations_test",
    size = "small",
    srcs = ["expectations_test.py"],
    data = ["expectations.py"],
)
