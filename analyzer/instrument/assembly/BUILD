load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("//analyzer/instrument:pass.bzl", "LLVM", "llvm_tags")

package(default_visibility = [":__subpackages__"])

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
        "a64_marks.cc",
        "line_events.cc",
        "macros.cc",
        "operands.cc",
        "source_lines.cc",
        "source_text.cc",
        "x86_flow.cc",
        "x86_footprint.cc",
        "x86_hooks.cc",
        "x86_operands.cc",
        "x86_rewriter.cc",
    ],
    hdrs = [
        "a64_marks.h",
        "effect.h",
        "line_events.h",
        "listing.h",
        "macros.h",
        "operands.h",
        "source_lines.h",
        "source_text.h",
        "x86_flow.h",
        "x86_footprint.h",
        "x86_hooks.h",
        "x86_operands.h",
        "x86_rewriter.h",
    ],
    deps = [
        ":footprint",
        "//analyzer/abi",
        "//analyzer/abi/x86",
        "//analyzer/records:format",
    ],
)

[cc_library(
    name = "listing_" + version,
    srcs = ["listing.cc"],
    tags = llvm_tags(version),
    deps = [
        ":rewriting",
        llvm + "//:headers",
    ],
) for version, llvm in LLVM.items()]

[cc_library(
    name = "inline_assembly_" + version,
    srcs = [
        "block.h",
        "inline_assembly.cc",
    ],
    hdrs = ["inline_assembly.h"],
    tags = llvm_tags(version),
    visibility = ["//analyzer/instrument:__subpackages__"],
    deps = [
        ":listing_" + version,
        ":rewriting",
        "//analyzer/abi",
        llvm + "//:headers",
    ],
) for version, llvm in LLVM.items()]

cc_binary(
    name = "racegate-as",
    srcs = [
        "racegate_as.cc",
        "whole_file.cc",
        "whole_file.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":listing_19",
        ":rewriting",
        "//analyzer/base/backports",
        "@llvm//:assemblers",
    ],
)

cc_library(
    name = "instruction_table",
    testonly = True,
    srcs = ["instruction_table.cc"],
    hdrs = ["instruction_table.h"],
    deps = [
        "//analyzer/disassembly:llvm_target",
        "@llvm//:shared",
    ],
)

cc_test(
    name = "assembly_test",
    size = "small",
    srcs = [
        "a64_footprint_test.cc",
        "a64_marks_test.cc",
        "operands_test.cc",
        "source_text_test.cc",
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
