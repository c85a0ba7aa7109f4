"""The rule for one folder of the LLVM pass."""

load("@installed_llvm//:versions.bzl", "INSTALLED_LLVM")
load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/third_party:repositories.bzl", _LLVM = "LLVM")

LLVM = {version: "@" + name for version, name in _LLVM.items()}

def llvm_tags(version):
    """Leaves a target for an LLVM that is not installed to those that ask for it."""
    return [] if version in INSTALLED_LLVM else ["manual"]

def pass_sources(name, deps = []):
    """The folder's sources as text, and NAME_unit.inc, which includes them all.

    The pass is compiled as one translation unit, since LLVM's headers take longer to compile than
    any of its sources.

    Args:
      name: The target's name.
      deps: The other folders that it includes.
    """
    sources = native.glob(["*.cc"], exclude = ["*_test.cc"])
    unit = name + "_unit.inc"
    native.genrule(
        name = name + "_unit",
        outs = [unit],
        cmd = "printf '#include \"%s/%%s\"\\n' %s > $@" % (native.package_name(), " ".join(sources)),
    )
    cc_library(
        name = name,
        textual_hdrs = sources + native.glob(["*.h"]) + [unit],
        visibility = ["//analyzer/instrument:__subpackages__"],
        deps = deps + ["//analyzer/abi"],
    )
