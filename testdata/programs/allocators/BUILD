sh_test(
    name = "allocators_test",
    size = "large",
    srcs = ["allocators_test.py"],
    data = glob(["*.cc"]) + [
        "//testdata/harness:run_scenarios.py",
        "//testdata/harness:runner_files",
        "//testdata/programs/sync:handover.h",
        "//tools:prefix",
    ],
)
