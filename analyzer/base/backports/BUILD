load("//analyzer/base:guest.bzl", "guest_library")

package(default_visibility = [
    "//analyzer:__subpackages__",
    "//tools:__subpackages__",
])

# What a program or shared library of an installation links, to start on any supported system.
guest_library(
    name = "backports",
    srcs = ["backports.cc"],
    linkopts = [
        "-Wl,--as-needed",
        "-Wl,--exclude-libs,libstdc++.a:libgcc_eh.a:libgcc.a",
        "-l:libstdc++.a",
        "-static-libgcc",
    ],
    deps = [
        ":loaded_objects",
        "@oldest_glibc",
    ],
    alwayslink = True,
)

guest_library(
    name = "loaded_objects",
    srcs = ["loaded_objects.cc"],
    hdrs = ["loaded_objects.h"],
)
