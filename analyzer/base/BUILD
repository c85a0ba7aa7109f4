load(":guest.bzl", "guest_library")

guest_library(
    name = "base",
    srcs = [
        "allocator.cc",
        "spin_lock.cc",
    ],
    hdrs = [
        "allocator.h",
        "containers.h",
        "spin_lock.h",
        "system_call.h",
    ],
    visibility = [
        "//analyzer:__subpackages__",
        "//annotations:__subpackages__",
    ],
)
