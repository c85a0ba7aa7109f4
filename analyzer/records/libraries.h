// The libraries that instrumented code may call, though they are not instrumented. The link and the
// runtime apply the same rules.

#ifndef RACEGATE_ANALYZER_RECORDS_LIBRARIES_H_
#define RACEGATE_ANALYZER_RECORDS_LIBRARIES_H_

#include <algorithm>
#include <string_view>

namespace racegate::records {

constexpr std::string_view FileNameOf(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// The sysroot that holds this file of the C library; empty for the machine's own.
constexpr std::string_view SysrootOf(std::string_view libc_file) {
  const std::string_view folder = libc_file.substr(0, libc_file.rfind('/'));
  const size_t lib = folder.rfind("/lib");
  std::string_view root = folder.substr(0, lib == std::string_view::npos ? 0 : lib);
  if (root.ends_with("/usr")) root.remove_suffix(4);
  return root;
}

// `path` has no symbolic links. Containers often build a project in /usr/src.
constexpr bool IsInstalled(std::string_view path, std::string_view sysroot) {
  if (path.starts_with(sysroot) && path.substr(sysroot.size()).starts_with('/')) {
    const std::string_view inside = path.substr(sysroot.size());
    if (inside.starts_with("/lib/") || inside.starts_with("/lib64/")) return true;
    if (inside.starts_with("/usr/")) {
      return !inside.starts_with("/usr/src/") && !inside.starts_with("/usr/local/src/");
    }
  }
  return !sysroot.empty() && IsInstalled(path, {});
}

// Whether the library, archive or object is exempt wherever it is.
constexpr bool IsExemptByName(std::string_view file_name) {
  // A name is what precedes the first dot. A star stands for any rest.
  // clang-format off
  constexpr std::string_view kNames[] = {
      // The C and C++ runtimes.
      "ld-linux*", "linux-vdso", "libc", "libc_nonshared", "libm", "libmvec", "libdl", "librt",
      "libpthread", "libpthread_nonshared", "libresolv", "libutil", "libgcc", "libgcc_*",
      "libstdc++*", "libsupc++", "libc++*", "libunwind", "libatomic", "libgcov", "libclang_rt",
      "libubsan", "clang_rt", "crt1", "Scrt1", "crti", "crtn", "crtbegin*", "crtend*",
      // Before 2.34, glibc's files have names such as libc-2.28.so.
      "ld-2", "libc-2", "libm-2", "libmvec-2", "libdl-2", "librt-2", "libpthread-2", "libresolv-2",
      "libutil-2",
      // What racegate models.
      "libracegate_*", "libtbb", "libtbb_debug", "libtbb12*", "libtbbmalloc*", "libtbbbind*",
      "libomp", "libiomp5", "libgomp", "libgomp-*", "libarm_compute*", "libabsl_synchronization",
      "libpthreadpool", "libittnotify", "ittnotify_static", "libjitprofiling", "jitprofiling",
      // The command, which one run may start inside another.
      "racegate", "racegate-as", "racegate-cc", "racegate-c++", "racegate-llvm-*",
      // Test frameworks.
      "libgtest", "libgtestd", "libgtest_main*", "libgmock", "libgmockd", "libgmock_main*",
      "gtest-all", "gmock-all", "gtest_main", "gmock_main", "libCatch2*", "libdoctest*",
      "libboost_unit_test_framework*", "libboost_test_exec_monitor*", "libboost_prg_exec_monitor*",
      "libcppunit*", "libCppUTest*", "libUnitTest++", "libcmocka*", "libcriterion", "libcunit"};
  // clang-format on
  const std::string_view stem = file_name.substr(0, file_name.find('.'));
  return std::ranges::any_of(kNames, [stem](std::string_view name) {
    return name.ends_with('*') ? stem.starts_with(name.substr(0, name.size() - 1)) : stem == name;
  });
}

}  // namespace racegate::records

#endif  // RACEGATE_ANALYZER_RECORDS_LIBRARIES_H_
