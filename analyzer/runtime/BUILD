load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//analyzer/base:guest.bzl", "guest_library")

guest_library(
    name = "core",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    one_unit = True,
    visibility = ["//analyzer/runtime:__subpackages__"],
    deps = [
        "//analyzer/abi",
        "//analyzer/base",
        "//analyzer/engine",
        "//analyzer/records:format",
        "//analyzer/runtime/api",
    ],
    alwayslink = True,
)

# It needs libc alone: the few parts of libstdc++ and libgcc that it uses are linked in, hidden.
cc_binary(
    name = "libracegate_rt.so",
    linkopts = [
        "-Wl,-soname,libracegate_rt.so",
        "-Wl,--no-undefined",
        "-Wl,--as-needed",
        "-Wl,--gc-sections",
        "-Wl,--exclude-libs,libstdc++.a:libgcc_eh.a:libgcc.a",
        "-Wl,-z,now",
        "-Wl,-z,nodelete",
        "-l:libstdc++.a",
        "-static-libgcc",
    ],
    linkshared = True,
    visibility = ["//tools:__subpackages__"],
    deps = [
        ":core",
        "//analyzer/runtime/assembly",
        "//analyzer/runtime/calls",
        "//analyzer/runtime/gcc",
        "//analyzer/runtime/interceptors",
        "//annotations:adapters",
    ],
)
