"""The targets of the repository that setup.bzl makes."""

load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@rules_cc//cc:defs.bzl", "cc_library", "cc_toolchain")
load(":runner.bzl", "racegate_runner")

# A test has no sources beside it on a remote worker, and findings are identified by their text.
_DEBUG_FLAGS = ["-fdebug-compilation-dir=.", "-gdwarf-5", "-gembed-source"]

def _constraints(cpu):
    # Labels resolve here, so the user's module need not depend on @platforms.
    return [Label("@platforms//cpu:" + cpu), Label("@platforms//os:linux"), ":instrumented"]

def _toolchain(cpu, flags, headers, tools):
    triple = cpu + "-linux-gnu"
    cc_toolchain_config(
        name = cpu + "_config",
        abi_libc_version = "glibc",
        abi_version = "local",
        compile_flags = flags + _DEBUG_FLAGS,
        compiler = "clang",
        cpu = {"x86_64": "k8"}.get(cpu, cpu),
        cxx_builtin_include_directories = headers + ["prefix/include"],
        dbg_compile_flags = ["-g"],
        host_system_name = "local",
        link_flags = flags,
        link_libs = ["-lstdc++", "-lm"],
        opt_compile_flags = ["-O2", "-DNDEBUG"],
        target_libc = "glibc",
        target_system_name = triple,
        tool_paths = dict(tools, **{"gcc": "compiler.sh", "llvm-cov": "/bin/false"}),
        toolchain_identifier = "racegate-" + cpu,
    )
    cc_toolchain(
        name = cpu + "_cc",
        all_files = ":compiler",
        as_files = ":compiler",
        compiler_files = ":compiler",
        dwp_files = ":nothing",
        linker_files = ":compiler",
        objcopy_files = ":nothing",
        strip_files = ":nothing",
        supports_param_files = True,
        toolchain_config = cpu + "_config",
    )
    native.toolchain(
        name = cpu + "_toolchain",
        target_compatible_with = _constraints(cpu),
        toolchain = cpu + "_cc",
        toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
    )
    native.platform(name = cpu, constraint_values = _constraints(cpu))

# buildifier: disable=unnamed-macro
def racegate_targets(host, compilers, has_test_toolchains):
    """Declares a platform and a toolchain for each CPU, and the default runners.

    Args:
      host: This machine's CPU.
      compilers: Maps a CPU to its compiler's `flags`, folders of `headers`, and paths of `tools`.
      has_test_toolchains: Whether this Bazel picks a test's machine by a toolchain.
    """

    # Only our platforms have this value, so the tools that a build runs are not instrumented.
    native.constraint_setting(name = "instrumentation")
    native.constraint_value(name = "instrumented", constraint_setting = ":instrumentation")
    native.platform(name = "host", constraint_values = _constraints(host))

    native.filegroup(name = "nothing")
    native.filegroup(
        name = "compiler",
        srcs = ["compiler.sh", "prefix/bin/racegate"] + native.glob(["prefix/include/**", "prefix/lib/**"]),
    )
    for cpu, compiler in compilers.items():
        _toolchain(cpu, **compiler)

    # Bazel 9 would run a test only on a machine that is itself "instrumented", and of its CPU.
    if has_test_toolchains:
        native.toolchain(
            name = "test_toolchain",
            exec_compatible_with = [Label("@platforms//cpu:" + host)],
            target_compatible_with = [":instrumented"],
            toolchain = "@bazel_tools//tools/test:empty_toolchain",
            toolchain_type = "@bazel_tools//tools/test:default_test_toolchain_type",
        )

    native.alias(name = "racegate", actual = "prefix/bin/racegate")
    native.filegroup(name = "runtimes", srcs = native.glob(["prefix/lib/racegate/*/libracegate_*.so"]))
    cc_library(
        name = "annotations",
        hdrs = native.glob(["prefix/include/racegate/*.h"]),
        includes = ["prefix/include"],
    )
    racegate_runner(name = "run", toolchain = "")
    racegate_runner(
        name = "run_aarch64",
        emulator = [] if host == "aarch64" else ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
        toolchain = "",
    )
