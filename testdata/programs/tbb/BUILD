load("//testdata/harness:scenario.bzl", "scenario_test")

exports_files(
    ["arena.h"],
    visibility = ["//testdata/programs/versions:__pkg__"],
)

[scenario_test(
    name = name + "_test",
    srcs = [
        "arena.h",
        name + ".cc",
    ],
    archs = ["host"] + other_archs,
    copts = ["-O1"],
    linkopts = [
        "-ltbb",
        "-ltbbmalloc",
    ],
) for name, other_archs in {
    "algorithms": [],
    "chunks": [],
    "containers": [],
    "mutexes": [],
    "tasks": ["aarch64"],
}.items()]

scenario_test(
    name = "prebuilt_test",
    srcs = [
        "arena.h",
        "prebuilt.cc",
    ],
    linkopts = ["-ltbb"],
    own_itt = True,
    plain = True,
    # On an Arm host, the program's machine code would be checked as well.
    run_flags = ["--trust=scenarios"],
)

scenario_test(
    name = "windows_test",
    srcs = [
        "arena.h",
        "windows.cc",
    ],
    copts = ["-O1"],
    linkopts = ["-ltbb"],
    run_flags = ["--all-schedules"],
)
