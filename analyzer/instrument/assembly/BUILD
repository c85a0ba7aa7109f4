load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

package(default_visibility = [":__subpackages__"])

LLVM_VERSIONS = {
    "19": "@llvm",
    "22": "@llvm22",
}

cc_library(
    name = "footprint",
    srcs = [
        "a64_footprint.cc",
        "statement.cc",
    ],
    hdrs = [
        "a64_footprint.h",
        "statement.h",
    ],
    visibility = [
        ":__subpackages__",
        "//analyzer/patching:__pkg__",
    ],
    deps = ["//analyzer/abi"],
)

# All that works on text alone, and so is built once for every version of LLVM.
cc_library(
    name = "rewriting",
    srcs = [
        "a64_flow.cc",
        "a64_hooks.cc",
        "a64_rewriter.cc",
        "call_hooks.cc",
        "macros.cc",
        "operands.cc",
        "source_lines.cc",
        "whole_file.cc",
        "x86.cc",
    ],
    hdrs = [
        "a64_flow.h",
        "a64_hooks.h",
        "a64_rewriter.h",
        "call_hooks.h",
        "effect.h",
        "listing.h",
        "macros.h",
        "operands.h",
        "rewritten.h",
        "source_lines.h",
        "whole_file.h",
        "x86.h",
    ],
    deps = [
        ":footprint",
        "//analyzer/abi",
    ],
)

[cc_library(
    name = "listing_" + version,
    srcs = [
        "data_check.cc",
        "fixed_data.h",
        "listing.cc",
    ],
    hdrs = ["data_check.h"],
    deps = [
        ":rewriting",
        llvm + "//:headers",
    ],
) for version, llvm in LLVM_VERSIONS.items()]

[cc_library(
    name = "inline_assembly_" + version,
    srcs = [
        "block.h",
        "inline_assembly.cc",
    ],
    hdrs = ["inline_assembly.h"],
    visibility = ["//analyzer/instrument:__subpackages__"],
    deps = [
        ":listing_" + version,
        ":rewriting",
        "//analyzer/abi",
        llvm + "//:headers",
    ],
) for version, llvm in LLVM_VERSIONS.items()]

cc_binary(
    name = "racegate-as",
    srcs = ["racegate_as.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":listing_19",
        ":rewriting",
        "@llvm//:shared",
    ],
)

cc_library(
    name = "instruction_table",
    testonly = True,
    srcs = ["instruction_table.cc"],
    hdrs = ["instruction_table.h"],
    deps = ["@llvm//:shared"],
)

cc_test(
    name = "assembly_test",
    size = "small",
    srcs = [
        "a64_footprint_test.cc",
        "a64_rewriter_test.cc",
        "data_check_test.cc",
        "operands_test.cc",
        "x86_test.cc",
    ],
    copts = ["-O0"],
    deps = [
        ":instruction_table",
        ":listing_19",
        ":rewriting",
        "@googletest//:gtest_main",
    ],
)

# fuzz/run builds and runs it.
cc_binary(
    name = "assembly_fuzzer",
    testonly = True,
    srcs = ["fuzz/fuzzer.cc"],
    linkopts = ["-fsanitize=fuzzer"],
    tags = ["manual"],
    deps = [":rewriting"],
)
