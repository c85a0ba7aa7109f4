load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

cc_library(
    name = "reports",
    srcs = ["results.cc"],
    hdrs = ["results.h"],
    linkstatic = True,
    visibility = ["//tools:__subpackages__"],
    deps = [
        "//reports/readers",
        "//reports/writers",
    ],
)

# Test code is long and runs once, so optimizing it costs more than it saves.
TEST_COPTS = ["-O0"]

cc_library(
    name = "testing",
    testonly = True,
    srcs = [
        "fuzz/targets.cc",
        "testing/fake_process.cc",
    ],
    hdrs = [
        "fuzz/targets.h",
        "testing/fake_process.h",
    ],
    copts = TEST_COPTS,
    deps = [":reports"],
)

cc_test(
    name = "reports_test",
    size = "small",
    srcs = glob(["*_test.cc"]) + ["testing/checks.h"],
    copts = TEST_COPTS,
    data = glob(["fuzz/inputs/*"]),
    deps = [
        ":testing",
        "@googletest//:gtest_main",
    ],
)

cc_binary(
    name = "write_samples",
    testonly = True,
    srcs = ["testing/write_samples.cc"],
    copts = TEST_COPTS,
    deps = [":testing"],
)

[
    sh_test(
        name = name,
        srcs = [name + ".py"],
        data = [
            "report.schema.json",
            "testing/browsers.py",
            "testing/samples.py",
            ":write_samples",
        ],
        tags = tags,
    )
    for name, tags in [
        ("html_writer_test", []),
        ("json_writer_test", []),
        ("junit_writer_test", []),
        (
            "sarif_writer_test",
            ["needs-sarif-schema"],
        ),
    ]
]

# fuzz/run builds and runs these.
[
    cc_binary(
        name = format + "_fuzzer",
        testonly = True,
        srcs = ["fuzz/fuzzer.cc"],
        linkopts = ["-fsanitize=fuzzer"],
        local_defines = ["FORMAT='\"%s\"'" % format],
        tags = ["manual"],
        deps = [":testing"],
    )
    for format in [
        "baseline",
        "json",
        "records",
        "supp",
    ]
]
