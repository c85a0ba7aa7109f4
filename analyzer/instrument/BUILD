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

SOURCES = glob(
    ["*.cc"],
    exclude = [
        "*_test.cc",
        "intrinsic_forms.cc",
    ],
)

cc_library(
    name = "sources",
    textual_hdrs = SOURCES + glob(["*.h"]),
)

# One translation unit, since LLVM's headers take longer to compile than any of the sources.
genrule(
    name = "unit",
    outs = ["unit.cc"],
    cmd = "printf '#include \"analyzer/instrument/%%s\"\\n' %s > $@" % " ".join(SOURCES),
)

[cc_binary(
    name = "racegate_pass_%s.so" % version,
    srcs = ["unit.cc"],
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
        ":sources",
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
