load("//analyzer/base:guest.bzl", "guest_library")

guest_library(
    name = "interposed",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    one_unit = True,
    deps = [
        "//analyzer/runtime/deadlocks",
        "//analyzer/runtime/unchecked_calls",
    ],
    alwayslink = True,
)

# A unit of its own, so that a wrapper's call is never bound to an interceptor at compile time.
guest_library(
    name = "interceptors",
    srcs = glob([
        "wrappers/*.cc",
        "wrappers/*.h",
    ]),
    copts = [
        "-U_FORTIFY_SOURCE",
        "-fno-builtin",
        # A program may pass null where libc's declaration forbids it, and get an error back.
        "-fno-delete-null-pointer-checks",
    ],
    one_unit = True,
    visibility = ["//analyzer/runtime:__pkg__"],
    deps = [
        ":interposed",
        "//analyzer/abi",
        "//analyzer/runtime/api",
    ],
    alwayslink = True,
)
