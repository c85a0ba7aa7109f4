load("@rules_cc//cc:defs.bzl", "cc_test")
load("//analyzer/instrument:pass.bzl", "LLVM", "llvm_tags", "pass_sources")

pass_sources(name = "ir")

[cc_test(
    name = "intrinsic_forms_%s_test" % version,
    size = "small",
    srcs = [
        "intrinsic_forms.cc",
        "intrinsic_forms_test.cc",
    ],
    tags = llvm_tags(version),
    deps = [
        ":ir",
        repository + "//:shared",
    ],
) for version, repository in LLVM.items()]
