load("{package}:toolchain.bzl", "racegate_targets")

package(default_visibility = ["//visibility:public"])

racegate_targets(
    host = "{host}",
    system_headers = {headers},
)
