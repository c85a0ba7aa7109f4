load("@local_config_platform//:constraints.bzl", "HOST_CONSTRAINTS")
load(":layout.bzl", "installed_layout")

exports_files(["bazel"])

config_setting(
    name = "without_llvm22",
    define_values = {"llvm22": "off"},
)

config_setting(
    name = "sanitized",
    define_values = {"sanitizer": "on"},
    visibility = ["//visibility:public"],
)

# An installed racegate, in out/bin/tools/prefix. A test finds it in tools/prefix.
installed_layout(
    name = "prefix",
    files = {
        "bin/racegate": "//tools/racegate",
        "bin/racegate-c++": "//tools/racegate",
        "bin/racegate-cc": "//tools/racegate",
        "bin/racegate-llvm-ar": "//tools/racegate",
        "bin/racegate-llvm-ranlib": "//tools/racegate",
        "lib/racegate/llvm-19/racegate_pass.so": "//analyzer/instrument:racegate_pass_19.so",
        "lib/racegate/llvm-22/racegate_pass.so": "//analyzer/instrument:racegate_pass_22.so",
        "lib/racegate/racegate-as": "//analyzer/instrument/assembly:racegate-as",
        "lib/racegate/{cpu}/libracegate_jit.so": "//annotations/itt:libracegate_jit.so",
        "lib/racegate/{cpu}/libracegate_rt.so": "//analyzer/runtime:libracegate_rt.so",
        "share/racegate/MODULE.bazel": "//:MODULE.bazel",
        "share/racegate/WORKSPACE": "//tools/integration:installed_root.txt",
        "share/racegate/BUILD": "//tools/integration:installed_root.txt",
    },
    folders = {
        "include": ("//annotations:headers", "annotations/include"),
        "lib/cmake/racegate": ("//tools/integration:cmake", "tools/integration/cmake"),
        "share/racegate/tools/integration/bazel": ("//tools/integration/bazel:files", "tools/integration/bazel"),
    },
    optional = {"lib/racegate/llvm-22/racegate_pass.so": ":without_llvm22"},
    target_compatible_with = HOST_CONSTRAINTS + select({
        ":sanitized": ["//tools/toolchain:never"],
        "//conditions:default": [],
    }),
    visibility = ["//visibility:public"],
)

sh_test(
    name = "package_test",
    srcs = ["package_test.sh"],
    data = [
        "common.sh",
        "package",
        ":prefix",
        "//:docs",
    ],
)

sh_test(
    name = "test_summary_test",
    size = "small",
    srcs = ["test_summary_test.py"],
    data = ["test_summary.py"],
)
