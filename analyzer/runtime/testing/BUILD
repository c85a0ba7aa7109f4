load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//analyzer/base:guest.bzl", "guest_library")
load("//tools:layout.bzl", "installed_layout")

guest_library(
    name = "logged_checks",
    srcs = [
        "byte_log.h",
        "logged_checks.cc",
    ],
    visibility = ["//analyzer/runtime:__pkg__"],
    deps = [
        "//analyzer/base",
        "//analyzer/engine",
        "//analyzer/runtime/memory",
    ],
    alwayslink = True,
)

installed_layout(
    name = "logging",
    files = {"{cpu}/libracegate_rt.so": "//analyzer/runtime:libracegate_logging.so"},
    folders = {},
    optional = {},
)

cc_binary(
    name = "qemu_plugin.so",
    testonly = True,
    srcs = [
        "byte_log.h",
        "qemu_plugin.cc",
    ],
    linkshared = True,
    deps = ["//analyzer/base"],
)

sh_test(
    name = "whole_programs_test",
    srcs = ["whole_programs_test.py"],
    data = [
        "compress.c",
        "containers.cc",
        "encode_video.c",
        "fixed_memory.c",
        "fixed_memory.h",
        ":logging",
        ":qemu_plugin.so",
        "//testdata/programs/command:support",
    ],
)
