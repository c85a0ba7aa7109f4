load("//testdata/harness:scenario.bzl", "scenario_test")

scenario_test(
    name = "loops_test",
    srcs = ["loops.cc"],
    archs = [
        "host",
        "aarch64",
    ],
)

# Frames and probes are then calls of the runtime.
scenario_test(
    name = "unoptimized_loops_test",
    srcs = ["loops.cc"],
    archs = [
        "host",
        "aarch64",
    ],
    copts = ["-O0"],
)

scenario_test(
    name = "arm_test",
    srcs = ["arm.cc"],
    archs = ["aarch64"],
    copts = ["-march=armv8.2-a+sve"],
)

scenario_test(
    name = "x86_test",
    srcs = ["x86.cc"],
    archs = ["x86_64"],
    copts = ["-mavx2"],
)
