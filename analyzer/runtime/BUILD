load("@rules_cc//cc:defs.bzl", "cc_binary")

# It needs glibc alone: the few parts of libstdc++ and libgcc that it uses are linked in, hidden.
[cc_binary(
    name = name,
    linkopts = [
        "-Wl,-soname,libracegate_rt.so",
        "-Wl,--no-undefined",
        "-Wl,--gc-sections",
        "-Wl,-z,now",
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    visibility = [
        "//analyzer/runtime/testing:__pkg__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//analyzer/base/backports",
        "//analyzer/runtime/assembly",
        "//analyzer/runtime/calls",
        "//analyzer/runtime/coverage",
        "//analyzer/runtime/deadlocks",
        "//analyzer/runtime/debugger",
        "//analyzer/runtime/findings",
        "//analyzer/runtime/gcc",
        "//analyzer/runtime/interceptors",
        "//analyzer/runtime/lock_order",
        "//analyzer/runtime/schedules",
        "//analyzer/runtime/unchecked_calls",
        "//analyzer/runtime/windows",
        "//annotations:adapters",
        race_check,
    ],
) for name, race_check in {
    "libracegate_rt.so": "//analyzer/runtime/races",
    # For a test: it logs the accesses, and checks none.
    "libracegate_logging.so": "//analyzer/runtime/testing:logged_checks",
}.items()]
