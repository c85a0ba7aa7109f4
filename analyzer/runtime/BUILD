load("@rules_cc//cc:defs.bzl", "cc_binary")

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
        "//analyzer/runtime/assembly",
        "//analyzer/runtime/calls",
        "//analyzer/runtime/coverage",
        "//analyzer/runtime/deadlocks",
        "//analyzer/runtime/debugger",
        "//analyzer/runtime/findings",
        "//analyzer/runtime/gcc",
        "//analyzer/runtime/interceptors",
        "//analyzer/runtime/lock_order",
        "//analyzer/runtime/races",
        "//analyzer/runtime/schedules",
        "//analyzer/runtime/unchecked_calls",
        "//analyzer/runtime/windows",
        "//annotations:adapters",
    ],
)
