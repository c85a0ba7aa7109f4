load("@installed_llvm//:versions.bzl", "INSTALLED_LLVM")
load("@local_config_platform//:constraints.bzl", "HOST_CONSTRAINTS")
load("//analyzer/instrument:pass.bzl", "LLVM")
load(":layout.bzl", "installed_layout")

exports_files(["bazel"])

config_setting(
    name = "one_pass",
    define_values = {"passes": "one"},
)

config_setting(
    name = "sanitized",
    define_values = {"sanitizer": "on"},
    visibility = ["//visibility:public"],
)

PASS = "lib/racegate/llvm-%s/racegate_pass.so"

# An installed racegate, in out/bin/tools/NAME. A test finds it in tools/NAME.
[installed_layout(
    name = name,
    files = dict({
        "bin/racegate": "//tools/racegate",
        "bin/racegate-c++": "//tools/racegate",
        "bin/racegate-cc": "//tools/racegate",
        "bin/racegate-llvm-ar": "//tools/racegate",
        "bin/racegate-llvm-ranlib": "//tools/racegate",
        "lib/racegate/racegate-as": "//analyzer/instrument/assembly:racegate-as",
        "lib/racegate/{cpu}/libracegate_jit.so": "//annotations/itt:libracegate_jit.so",
        "lib/racegate/{cpu}/libracegate_rt.so": "//analyzer/runtime:libracegate_rt.so",
        "share/racegate/MODULE.bazel": "//:MODULE.bazel",
        "share/racegate/WORKSPACE": "//tools/integration:installed_root.txt",
        "share/racegate/BUILD": "//tools/integration:installed_root.txt",
    }.items() + [(
        PASS % each,
        "//analyzer/instrument:racegate_pass_%s.so" % each,
    ) for each in versions]),
    folders = {
        "include": ("//annotations:headers", "annotations/include"),
        "lib/cmake/racegate": ("//tools/integration:cmake", "tools/integration/cmake"),
        "share/racegate/tools/integration/bazel": ("//tools/integration/bazel:files", "tools/integration/bazel"),
    },
    optional = {PASS % each: ":one_pass" for each in versions if each != "19" and name == "prefix"},
    tags = [] if name == "prefix" else ["manual"],
    target_compatible_with = HOST_CONSTRAINTS + select({
        ":sanitized": ["//tools/toolchain:never"],
        "//conditions:default": [],
    }),
    visibility = ["//visibility:public"],
) for name, versions in {
    "prefix": INSTALLED_LLVM,
    # For the packages.
    "prefix_for_all_clangs": LLVM.keys(),
    # For testdata/platforms.
    "prefix_for_end_clangs": [
        min(LLVM),
        max(LLVM),
    ],
}.items()]

filegroup(
    name = "packaging",
    srcs = [
        "common.sh",
        "package",
        "//:docs",
    ],
    visibility = ["//testdata/platforms:__pkg__"],
)

sh_test(
    name = "package_test",
    srcs = ["package_test.sh"],
    data = [
        ":packaging",
        ":prefix",
    ],
)

sh_test(
    name = "test_summary_test",
    size = "small",
    srcs = ["test_summary_test.py"],
    data = ["test_summary.py"],
)
