load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

filegroup(
    name = "headers",
    srcs = glob([
        "include/**/*.h",
        "include/**/*.tcc",
    ]),
)

# Offers <racegate/annotations.h>, <ittnotify.h>, <legacy/ittnotify.h> and <jitprofiling.h>.
cc_library(
    name = "include",
    hdrs = [":headers"],
    includes = [
        "include",
        "include/racegate/itt",
    ],
)

# Everything that the runtime links in.
cc_library(
    name = "adapters",
    linkstatic = True,
    visibility = ["//analyzer/runtime:__subpackages__"],
    deps = [
        "//annotations/abseil",
        "//annotations/compute_library",
        "//annotations/itt",
        "//annotations/libgomp",
        "//annotations/liburcu",
        "//annotations/liburing",
        "//annotations/openmp",
        "//annotations/pthreadpool",
        "//annotations/standard_library",
        "//annotations/tbb",
        "//annotations/tsan",
    ],
)
