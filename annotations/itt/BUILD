load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//analyzer/base:guest.bzl", "guest_library")

guest_library(
    name = "itt",
    srcs = [
        "binding.cc",
        "context.cc",
        "jit.cc",
        "memory.cc",
        "static_library.cc",
        "sync.cc",
    ],
    visibility = ["//annotations:__subpackages__"],
    deps = [
        ":interface",
        "//analyzer/abi",
        "//analyzer/base",
        "//analyzer/runtime/api",
        "//annotations/support",
        "//annotations/tbb",
    ],
    alwayslink = True,
)

cc_library(
    name = "interface",
    hdrs = ["interface.h"],
    deps = ["//annotations:include"],
)

cc_binary(
    name = "libracegate_jit.so",
    srcs = ["jit_agent.cc"],
    linkopts = [
        "-nostdlib",
        "-Wl,--as-needed",
    ],
    linkshared = True,
    visibility = ["//tools:__subpackages__"],
    deps = [
        ":interface",
        "//analyzer/runtime/api",
    ],
)
