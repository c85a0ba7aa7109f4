# The oldest and the newest of what racegate supports; docs/install.md has the table.

filegroup(
    name = "support",
    srcs = [
        "platforms.py",
        "//testdata/programs/command:python_support",
    ],
)

sh_test(
    name = "renamings_test",
    size = "small",
    srcs = ["renamings_test.py"],
    data = [
        "platforms.py",
        "//testdata/programs/command:support",
    ],
    tags = ["needs-platforms"],
)

sh_test(
    name = "misfit_test",
    size = "small",
    srcs = ["misfit_test.py"],
    data = ["//testdata/programs/command:support"],
)

[sh_test(
    name = name,
    size = "large",
    srcs = ["tarball_test.py"],
    args = [prefix] + clangs,
    data = [
        "glibc_calls.cc",
        "later_calls.cc",
        "loader.c",
        "touches.h",
        ":support",
        "//testdata/harness:run_scenarios.py",
        "//testdata/programs/sync:portable_scenarios",
        "//tools:" + prefix,
        "//tools:packaging",
    ],
    tags = tags,
) for name, prefix, clangs, tags in [
    (
        "tarball_test",
        "prefix_for_end_clangs",
        [
            "17",
            "22",
        ],
        ["needs-platforms"],
    ),
    # Before a release, after `tools/setup release`.
    (
        "every_clang_test",
        "prefix_for_all_clangs",
        [
            "17",
            "18",
            "19",
            "20",
            "21",
            "22",
        ],
        ["manual"],
    ),
]]

# Bazel 8 and 9 download their rules for C++, which no other test may. To run it:
#   tools/bazel test //testdata/platforms:bzlmod_test --test_env=USERS_BAZEL=/path/to/bazel
sh_test(
    name = "bzlmod_test",
    size = "large",
    srcs = ["bzlmod_test.py"],
    data = [
        "//testdata/examples:kernels",
        "//testdata/programs/command:support",
    ],
    tags = [
        "manual",
        "no-sandbox",
        "requires-network",
    ],
)
