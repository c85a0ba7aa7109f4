load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "write_forms",
    testonly = True,
    srcs = ["write_forms.cc"],
    deps = [
        "//analyzer/instrument/assembly:instruction_table",
        "//analyzer/instrument/assembly:rewriting",
    ],
)

cc_binary(
    name = "patch_forms",
    testonly = True,
    srcs = ["patch_forms.cc"],
    deps = [
        "//analyzer/patching",
        "//analyzer/records:format",
        "@llvm//:support",
    ],
)

sh_test(
    name = "differential_test",
    size = "medium",
    srcs = ["differential_test.sh"],
    args = ["$(rootpath @llvm//:bin/clang)"],
    data = [
        "compare.cc",
        "machine.S",
        "recorder.cc",
        "recorder.h",
        ":patch_forms",
        ":write_forms",
        "//analyzer/instrument/assembly:racegate-as",
        "//analyzer/runtime/assembly:sources",
        "@llvm//:bin/clang",
    ],
)
