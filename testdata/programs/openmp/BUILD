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

# The same files, built by GCC for libgomp.

scenario_test(
    name = "libgomp_test",
    srcs = [
        "libgomp.cc",
        "tasks.cc",
        "team.h",
        "worksharing.cc",
    ],
    copts = ["-fopenmp"],
    env = {"OMP_CANCELLATION": "true"},
    gcc = True,
)

scenario_test(
    name = "libgomp_machine_code_test",
    srcs = [
        "libgomp_machine_code.cc",
        "team.h",
    ],
    archs = ["aarch64"],
    copts = ["-fopenmp"],
    own_itt = True,
    plain = True,
)

scenario_test(
    name = "libgomp_schedules_test",
    srcs = [
        "libgomp_schedules.cc",
        "team.h",
    ],
    copts = ["-fopenmp"],
    gcc = True,
    run_flags = ["--explore=20"],
)

# Their faults lie within one thread's part of a static loop, which GCC compiles in line.
IN_STATIC_LOOPS = [
    "buffer_from_a_pool",
    "critical_excludes_but_does_not_order",
    "fault_beside_a_loop_that_has_used_its_allowance",
    "first_iteration_of_a_long_loop",
    "loop_after_a_reduction_and_a_barrier",
    "neighbours_inside_one_threads_half",
    "one_thread_by_choice",
    "plain_static_schedule",
    "private_vector",
    "scan_of_a_threads_own_share",
    "single_after_no_wait",
    "static_chunk_owns_what_is_kept_by_thread_number",
    "static_chunks",
    "static_loops_with_no_wait",
    "statistics_under_a_lock",
    "sum_in_lanes_is_not_cut",
]

ONLY_ON_LIBOMP = IN_STATIC_LOOPS + [
    "private_scratch",  # GCC does not mark the end of a single block.
    "tasks_that_their_creator_orders",  # libgomp runs no task at a taskyield.
]

[scenario_test(
    name = "libgomp_%s_test" % name,
    srcs = [
        name + ".cc",
        "team.h",
    ],
    copts = ["-fopenmp"],
    gcc = True,
    run_flags = flags,
    without = ONLY_ON_LIBOMP,
) for name, flags in [
    ("chunks", []),
    (
        "windows",
        ["--all-schedules"],
    ),
]]

sh_test(
    name = "linking_test",
    srcs = ["linking_test.py"],
    data = glob(["linking/*"]) + ["//testdata/programs/command:support"],
)
