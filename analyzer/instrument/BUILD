load("@rules_cc//cc:defs.bzl", "cc_binary")
load(":pass.bzl", "LLVM", "llvm_tags", "pass_sources")

pass_sources(
    name = "stages",
    deps = [
        "//analyzer/instrument/accesses",
        "//analyzer/instrument/libraries",
        "//analyzer/instrument/lowering",
    ],
)

UNITS = ["%s/%s_unit.inc" % (folder, folder) for folder in [
    "ir",
    "loops",
    "accesses",
    "libraries",
    "lowering",
]] + ["stages_unit.inc"]

genrule(
    name = "unit",
    outs = ["unit.cc"],
    cmd = "printf '#include \"analyzer/instrument/%%s\"\\n' %s > $@" % " ".join(UNITS),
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
    tags = llvm_tags(version),
    visibility = ["//visibility:public"],
    deps = [
        ":stages",
        "//analyzer/base/backports",
        "//analyzer/instrument/assembly:inline_assembly_" + version,
        repository + "//:headers",
    ],
) for version, repository in LLVM.items()]
