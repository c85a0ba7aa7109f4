"""The rule for one folder of the runtime."""

load("//analyzer/base:guest.bzl", "guest_library")

def runtime_library(name, deps, outside_deps = []):
    """The folder's sources as a library.

    Args:
      name: The folder's name.
      deps: The other folders of the runtime that it may include, with those that they may.
      outside_deps: Labels of what it needs beside those, the base and the engine.
    """
    guest_library(
        name = name,
        srcs = native.glob(["*.cc"]),
        hdrs = native.glob(["*.h"]),
        one_unit = True,
        visibility = ["//analyzer/runtime:__subpackages__"],
        deps = ["//analyzer/runtime/" + folder for folder in deps] + outside_deps + [
            "//analyzer/base",
            "//analyzer/engine",
        ],
        alwayslink = True,
    )
