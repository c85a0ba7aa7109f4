load("//analyzer/base:guest.bzl", "guest_library")

package(default_visibility = ["//annotations:__subpackages__"])

guest_library(
    name = "support",
    srcs = [
        "environment.cc",
        "fit.cc",
        "interpose.cc",
        "stand_in.cc",
        "stripped_copies.cc",
        "unwinding.cc",
    ],
    hdrs = glob(["*.h"]),
    linkopts = [
        "-Wl,--version-script=$(location versions.lds)",
        "-Wl,--wrap=__gxx_personality_v0,--wrap=_Unwind_Resume",
    ],
    deps = [
        "versions.lds",
        "//analyzer/abi",
        "//analyzer/base",
        "//analyzer/records:format",
        "//analyzer/runtime/api",
    ],
    alwayslink = True,
)
