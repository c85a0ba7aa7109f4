workspace(name = "racegate")

load("//tools/third_party:repositories.bzl", "racegate_repositories")

racegate_repositories()

register_toolchains("//tools/toolchain:all")
