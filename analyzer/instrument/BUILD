load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

LLVM = {
    "19": "@llvm",
    "22": "@llvm22",
}

cc_library(
    name = "intrinsic_forms",
    srcs = ["intrinsic_forms.cc"],
    hdrs = ["intrinsic_forms.h"],
    deps = ["//analyzer/abi"],
)

[cc_binary(
    name = "racegate_pass_%s.so" % version,
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "*_test.cc",
            "intrinsic_forms.*",
        ],
    ),
    # The time goes into LLVM's own library, so more optimization would only slow the build.
    copts = [
        "-O1",
        "-fno-exceptions",
        "-fvisibility-inlines-hidden",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [
        ":intrinsic_forms",
        "//analyzer/abi",
        "//analyzer/instrument/assembly:inline_assembly_" + version,
        repository + "//:headers",
    ],
) for version, repository in LLVM.items()]

[cc_test(
    name = "intrinsic_forms_%s_test" % version,
    size = "small",
    srcs = ["intrinsic_forms_test.cc"],
    deps = [
        ":intrinsic_forms",
        repository + "//:shared",
    ],
) for version, repository in LLVM.items()]
