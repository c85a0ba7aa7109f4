"""Rules for code that runs inside the program under test."""

load("@rules_cc//cc:defs.bzl", "cc_library")

def guest_library(name, copts = [], **kwargs):
    """A cc_library that exports only what it marks, and needs no C++ runtime library.

    Args:
      name: The target's name.
      copts: More compiler flags.
      **kwargs: As for cc_library.
    """
    cc_library(
        name = name,
        copts = [
            "-fasynchronous-unwind-tables",
            "-fdata-sections",
            "-ffunction-sections",
            "-fno-exceptions",
            "-fno-rtti",
            "-fno-threadsafe-statics",
            "-ftls-model=initial-exec",
            "-fvisibility=hidden",
            "-Wexit-time-destructors",
            "-Wglobal-constructors",
        ] + copts,
        linkstatic = True,
        **kwargs
    )
