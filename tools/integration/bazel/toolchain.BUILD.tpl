load("{package}:toolchain.bzl", "racegate_targets")

package(default_visibility = ["//visibility:public"])

racegate_targets(
    compilers = {compilers},
    has_test_toolchains = {has_test_toolchains},
    host = "{host}",
)
