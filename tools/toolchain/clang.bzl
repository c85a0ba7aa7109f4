"""A clang + lld toolchain that uses Debian's glibc and libstdc++."""

load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@rules_cc//cc:defs.bzl", "cc_toolchain")
load("//tools/third_party:repositories.bzl", "LLVM_PREFIX")

_TOOLS = {
    "ar": "llvm-ar",
    "cpp": "clang-cpp",
    "dwp": "llvm-dwp",
    "gcc": "clang",
    "gcov": "llvm-cov",
    "ld": "ld.lld",
    "llvm-cov": "llvm-cov",
    "nm": "llvm-nm",
    "objcopy": "llvm-objcopy",
    "objdump": "llvm-objdump",
    "strip": "llvm-strip",
}

def clang_toolchain(name):
    """Declares a Linux toolchain, which runs on a host of either CPU.

    Args:
      name: The target CPU, as named in @platforms//cpu.
    """
    triple = name + "-linux-gnu"
    cc_toolchain_config(
        name = name + "_config",
        abi_libc_version = "glibc",
        abi_version = "local",
        compile_flags = ["--target=" + triple, "-Wall", "-Wextra", "-Werror", "-fno-omit-frame-pointer"],
        compiler = "clang",
        cpu = name,
        cxx_builtin_include_directories = [
            "/usr/%s/include" % triple,
            "/usr/include",  # Also when cross-compiling: libstdc++ probes for <tbb/tbb.h> here.
            LLVM_PREFIX + "/lib/clang",
        ],
        cxx_flags = ["-std=c++20"],
        dbg_compile_flags = ["-g"],
        host_system_name = "local",
        link_flags = ["--target=" + triple, "-fuse-ld=lld"],
        link_libs = ["-lstdc++", "-lm"],
        opt_compile_flags = ["-O2", "-DNDEBUG"],
        supports_start_end_lib = True,
        target_libc = "glibc",
        target_system_name = triple,
        tool_paths = {k: LLVM_PREFIX + "/bin/" + v for k, v in _TOOLS.items()},
        toolchain_identifier = "clang-" + name,
    )
    no_files = name + "_no_files"
    native.filegroup(name = no_files)
    cc_toolchain(
        name = name + "_cc",
        all_files = no_files,
        compiler_files = no_files,
        dwp_files = no_files,
        linker_files = no_files,
        objcopy_files = no_files,
        strip_files = no_files,
        toolchain_config = name + "_config",
    )
    native.toolchain(
        name = name,
        target_compatible_with = ["@platforms//cpu:" + name, "@platforms//os:linux"],
        toolchain = name + "_cc",
        toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
    )
