load("@rules_cc//cc:defs.bzl", "cc_test")
load(":guest.bzl", "guest_library")

guest_library(
    name = "base",
    srcs = [
        "allocator.cc",
        "debug.cc",
        "fatal.cc",
        "intern_table.cc",
        "spin_lock.cc",
    ],
    hdrs = [
        "address_map.h",
        "allocator.h",
        "containers.h",
        "debug.h",
        "fatal.h",
        "intern_table.h",
        "local_sockets.h",
        "lock_free_reading.h",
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
