load("//testdata/harness:scenario.bzl", "scenario_test")

scenario_test(
    name = "libomp_test",
    srcs = [
        "tasks.cc",
        "team.h",
        "worksharing.cc",
    ],
    copts = [
        "-fopenmp",
        "-fopenmp-version=51",
    ],
)

scenario_test(
    name = "libgomp_test",
    srcs = ["libgomp.cc"],
    copts = ["-fopenmp"],
    own_itt = True,
    plain = True,
)

scenario_test(
    name = "chunks_test",
    srcs = [
        "chunks.cc",
        "team.h",
    ],
    copts = ["-fopenmp"],
)

scenario_test(
    name = "windows_test",
    srcs = [
        "team.h",
        "windows.cc",
    ],
    copts = ["-fopenmp"],
    run_flags = ["--all-schedules"],
)

scenario_test(
    name = "unoptimized_windows_test",
    srcs = [
        "team.h",
        "windows.cc",
    ],
    copts = [
        "-O0",
        "-fopenmp",
    ],
    run_flags = ["--all-schedules"],
)
