load("//testdata/harness:scenario.bzl", "scenario_test")

# As on real processors, NEON is illegal in streaming mode, and the two modes' vectors differ.
CPU = "max,sme_fa64=off,sve-default-vector-length=16,sme-default-vector-length=64"

scenario_test(
    name = "intrinsics_test",
    srcs = [
        "intrinsics.cc",
        "//testdata/programs/assembly:boundary.h",
    ],
    archs = ["aarch64"],
    copts = ["-march=armv8.2-a+sme2"],
    later_qemu = CPU,
)

# Built by GCC, with no part of racegate.
scenario_test(
    name = "machine_code_test",
    srcs = [
        "machine_code.cc",
        "//testdata/programs/assembly:boundary.h",
    ],
    archs = ["aarch64"],
    copts = ["-march=armv8.8-a+sve"],
    later_qemu = CPU,
    own_itt = True,
    plain = True,
)
