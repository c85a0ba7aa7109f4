load("//testdata/harness:scenario.bzl", "scenario_test")

exports_files(["boundary.h"])

scenario_test(
    name = "a64_test",
    srcs = [
        "a64_atomics.cc",
        "a64_blocks.cc",
        "a64_file.cc",
        "a64_kernels.S",
        "boundary.h",
    ],
    archs = ["aarch64"],
    copts = ["-march=armv8.2-a+sve"],
)

sh_test(
    name = "building_test",
    srcs = ["building_test.py"],
    data = ["//testdata/programs/command:support"],
)

scenario_test(
    name = "x86_test",
    srcs = [
        "boundary.h",
        "x86.cc",
        "x86_kernels.S",
    ],
    archs = ["x86_64"],
)
