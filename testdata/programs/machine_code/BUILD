load("//testdata/harness:scenario.bzl", "scenario_test")

# Built by GCC, with no part of racegate.
scenario_test(
    name = "plain_test",
    srcs = [
        "compiled.cc",
        "cxx_library.cc",
        "generated.cc",
        "handwritten.cc",
        "hot.cc",
        "in_turn.h",
    ],
    archs = ["aarch64"],
    copts = [
        "-fnon-call-exceptions",
        "-mbranch-protection=standard",
    ],
    own_itt = True,
    plain = True,
)

scenario_test(
    name = "strings_test",
    srcs = [
        "in_turn.h",
        "strings.cc",
    ],
    archs = ["aarch64"],
    own_itt = True,
    plain = True,
    standard = "c++17",
)

# Each call to a library is a branch to a register.
scenario_test(
    name = "no_plt_test",
    srcs = [
        "cxx_library.cc",
        "in_turn.h",
    ],
    archs = ["aarch64"],
    copts = ["-fno-plt"],
    own_itt = True,
    plain = True,
)

sh_test(
    name = "modules_test",
    srcs = ["modules_test.py"],
    data = [
        "driver.c",
        "float_atomics.cc",
        "kernels.S",
        "rows.c",
        "wide_atomics.c",
        "//testdata/programs/command:support",
    ],
)

sh_test(
    name = "frames_test",
    srcs = ["frames_test.py"],
    data = [
        "frames.S",
        "frames_driver.c",
        "//testdata/programs/command:support",
    ],
)
