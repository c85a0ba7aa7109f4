"""The rule for one folder of the engine."""

load("@rules_cc//cc:defs.bzl", "cc_test")
load("//analyzer/base:guest.bzl", "guest_library")

def engine_library(name, deps = []):
    """The folder's sources as a library, and its tests as NAME_test.

    Args:
      name: The folder's name.
      deps: The other folders that it may include.
    """
    tests = native.glob(["*_test.cc"])
    guest_library(
        name = name,
        srcs = native.glob(["*.cc"], exclude = tests),
        hdrs = native.glob(["*.h"]),
        one_unit = True,
        visibility = ["//analyzer/engine:__subpackages__"],
        deps = deps + ["//analyzer/base"],
    )
    cc_test(
        name = name + "_test",
        srcs = tests,
        deps = [name, "@googletest//:gtest_main"],
    )
