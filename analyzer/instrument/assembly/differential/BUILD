load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "write_forms",
    testonly = True,
    srcs = ["write_forms.cc"],
    deps = [
        "//analyzer/instrument/assembly:footprint",
        "//analyzer/instrument/assembly:instruction_table",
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

[sh_test(
    name = name,
    size = "medium",
    srcs = ["differential_test.sh"],
    args = [
        "$(rootpath @llvm//:bin/clang)",
        forms,
    ],
    data = [
        "compare.cc",
        "machine.S",
        "recorder.cc",
        "recorder.h",
        ":patch_forms",
        ":write_forms",
        "//analyzer/runtime/assembly:sources",
        "@llvm//:bin/clang",
    ],
    tags = tags,
) for name, forms, tags in [
    (
        "differential_test",
        "base",
        [],
    ),
    (
        "later_forms_test",
        "later",
        ["needs-qemu"],
    ),
]]
