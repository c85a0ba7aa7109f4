"""Rules for code that runs inside the program under test."""

load("@rules_cc//cc:defs.bzl", "cc_library")

def guest_library(name, srcs = [], copts = [], one_unit = False, **kwargs):
    """A cc_library that exports only what it marks, and needs no C++ runtime library.

    Args:
      name: The target's name.
      srcs: As for cc_library.
      copts: More compiler flags.
      one_unit: Compiles the sources as one, so that hot paths inline across files and the
        headers are parsed once. Their private names must then differ.
      **kwargs: As for cc_library.
    """
    if one_unit and srcs:
        parts = [src for src in srcs if src.endswith(".cc")]
        native.genrule(
            name = name + "_unit",
            outs = [name + "_unit.cc"],
            cmd = "printf '#include \"%s/%%s\"\\n' %s > $@" % (native.package_name(), " ".join(parts)),
        )
        srcs = [src for src in srcs if src not in parts] + [name + "_unit.cc"]
        kwargs["textual_hdrs"] = parts
    cc_library(
        name = name,
        srcs = srcs,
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
        ] + select({
            # Population count and 64-bit vector compares, which any processor since 2011 has.
            "@platforms//cpu:x86_64": ["-march=x86-64-v2", "-mprfchw"],
            "//conditions:default": [],
        }) + copts,
        linkstatic = True,
        **kwargs
    )
