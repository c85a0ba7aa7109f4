load("@rules_cc//cc:defs.bzl", "cc_test")
load(":guest.bzl", "guest_library")

guest_library(
    name = "base",
    srcs = [
        "allocator.cc",
        "fatal.cc",
        "spin_lock.cc",
    ],
    hdrs = [
        "allocator.h",
        "containers.h",
        "fatal.h",
        "spin_lock.h",
        "system_call.h",
    ],
    visibility = [
        "//analyzer:__subpackages__",
        "//annotations:__subpackages__",
    ],
)

cc_test(
    name = "allocator_test",
    size = "small",
    srcs = ["allocator_test.cc"],
    deps = [
        ":base",
        "@googletest//:gtest_main",
    ],
)
