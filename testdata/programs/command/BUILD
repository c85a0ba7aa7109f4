load("//tools/toolchain:cpu.bzl", "HOST_CPU")

filegroup(
    name = "python_support",
    srcs = [
        "support.py",
        "//testdata/harness:runner_files",
    ],
    visibility = ["//testdata/platforms:__pkg__"],
)

filegroup(
    name = "support",
    srcs = [
        "subject.cc",
        "suite.cc",
        ":python_support",
        "//tools:prefix",
    ],
    visibility = [
        "//analyzer/runtime/testing:__pkg__",
        "//testdata/examples:__pkg__",
        "//testdata/platforms:__pkg__",
        "//testdata/programs/annotations:__pkg__",
        "//testdata/programs/assembly:__pkg__",
        "//testdata/programs/machine_code:__pkg__",
        "//testdata/programs/openmp:__pkg__",
    ],
)

[sh_test(
    name = name,
    srcs = [name + ".py"],
    data = [":support"],
) for name in [
    "compile_test",
    "python_test",
    "run_test",
]]

sh_test(
    name = "explore_test",
    srcs = ["explore_test.py"],
    data = [
        "explored_suite.cc",
        ":support",
    ],
)

sh_test(
    name = "unchecked_test",
    srcs = ["unchecked_test.py"],
    data = glob(["unchecked/*"]) + [":support"],
)

[sh_test(
    name = "gcc_%s_test" % cpu,
    srcs = ["gcc_test.sh"],
    args = [cpu],
    data = [
        "gcc.cc",
        ":support",
        "//testdata/harness:run_scenarios.py",
    ],
) for cpu in depset([
    HOST_CPU,
    "aarch64",
]).to_list()]

[sh_test(
    name = name + "_test",
    srcs = [name + "_test.py"],
    data = glob([name + "/*"]) + [":support"],
) for name in [
    "coverage",
    "debug",
    "names",
]]
