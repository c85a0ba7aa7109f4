load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

# What every subcommand uses.
cc_library(
    name = "common",
    srcs = [
        "capture.cc",
        "folders.cc",
        "installation.cc",
        "options.cc",
        "policy_options.cc",
        "terminal.cc",
    ],
    hdrs = [
        "capture.h",
        "failure.h",
        "folders.h",
        "installation.h",
        "options.h",
        "policy_options.h",
        "subcommands.h",
        "terminal.h",
        "words.h",
    ],
    deps = [
        "//reports",
        "@llvm//:support",
    ],
)

cc_library(
    name = "compile",
    srcs = [
        "archiver.cc",
        "assembly_jobs.cc",
        "clang.cc",
        "compile.cc",
        "compiler_call.cc",
        "compiler_flags.cc",
        "link.cc",
        "link_inputs.cc",
        "link_map.cc",
        "link_record.cc",
    ],
    hdrs = [
        "archiver.h",
        "assembly_jobs.h",
        "clang.h",
        "compiler_call.h",
        "compiler_flags.h",
        "link.h",
        "link_inputs.h",
        "link_map.h",
        "link_record.h",
    ],
    deps = [
        ":common",
        "//analyzer/abi",
        "//analyzer/records:format",
        "//reports",
        "@llvm//:support",
        "@llvm//:symbolize",
    ],
)

cc_library(
    name = "run",
    srcs = [
        "companion.h",
        "debug.cc",
        "gdb.cc",
        "gdb.h",
        "hiding_server.cc",
        "hiding_server.h",
        "patch_cache.cc",
        "patch_cache.h",
        "patch_server.cc",
        "patch_server.h",
        "process_tree.cc",
        "process_tree.h",
        "run.cc",
        "serving.cc",
        "serving.h",
        "supervisor.cc",
        "supervisor.h",
        "watch.cc",
        "watch.h",
    ] + glob([
        "explore/*.cc",
        "explore/*.h",
    ]),
    deps = [
        ":common",
        "//analyzer/patching",
        "//analyzer/records:format",
        "//reports",
        "@llvm//:support",
        "@llvm//:symbolize",
    ],
)

cc_binary(
    name = "racegate",
    srcs = [
        "doctor.cc",
        "main.cc",
        "merge.cc",
    ],
    visibility = ["//tools:__pkg__"],
    deps = [
        ":common",
        ":compile",
        ":run",
        "//analyzer/base/backports",
        "//reports",
        "@llvm//:support",
    ],
)

cc_test(
    name = "compiler_call_test",
    size = "small",
    srcs = ["compiler_call_test.cc"],
    deps = [
        ":compile",
        "@googletest//:gtest_main",
        "@llvm//:support",
    ],
)
