#include "analyzer/runtime/records/lineage.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/system_call.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/records/supervisor.h"

namespace racegate::runtime {

namespace {

using base::SystemCall;
using records::Framework;
using records::Tag;

// As the process started. The program may change both.
constinit bool knows_start = false;
constinit char start_directory[PATH_MAX] = {};
constinit std::string_view inherited_test;

__attribute__((constructor)) void NoteStart() {
  if (std::exchange(knows_start, true)) return;
  SystemCall(SYS_getcwd, start_directory, sizeof start_directory);
  // Copied, since some programs write their title over the environment.
  if (const std::string_view test = PytestTest(); !test.empty())
    inherited_test = *base::New<base::String>(test);
}

// Through its main thread's folder, which an emulator does not answer for.
base::String InProcess(long pid, const char* name) {
  char file[96];
  std::snprintf(file, sizeof file, "/proc/%ld/task/%ld/%s", pid, pid, name);
  return file;
}

base::String ReadLink(const base::String& link, long directory = AT_FDCWD) {
  base::String target(PATH_MAX, '\0');
  target.resize(std::max(
      SystemCall(SYS_readlinkat, directory, link.c_str(), target.data(), target.size()), 0L));
  return target;
}

base::String ReadStart(const base::String& name, size_t most) {
  base::String text(most, '\0');
  const long file = SystemCall(SYS_openat, AT_FDCWD, name.c_str(), O_RDONLY | O_CLOEXEC);
  text.resize(std::max(SystemCall(SYS_read, file, text.data(), text.size()), 0L));
  SystemCall(SYS_close, file);
  return text;
}

void AddArguments(Fields& fields, const base::String& name) {
  constexpr size_t kLongestCommand = 64 << 10;
  const base::String text = ReadStart(name, kLongestCommand);
  for (size_t at = 0, end = 0; (end = text.find('\0', at)) != base::String::npos; at = end + 1)
    fields.Bytes(Tag::kArgument, {&text[at], end - at});
}

// CTest changes its directory for each test, but both runners keep a log open in the build folder.
base::String FindBuildFolder(long runner, Framework framework) {
  const std::string_view log =
      framework == Framework::kCTest ? "/Testing/Temporary/LastTest" : "/meson-logs/";
  const long descriptors =
      SystemCall(SYS_openat, AT_FDCWD, InProcess(runner, "fd").c_str(), O_RDONLY | O_CLOEXEC);
  base::String found;
  alignas(dirent64) char entries[1024];
  for (long size = 0; found.empty() && (size = SystemCall(SYS_getdents64, descriptors, entries,
                                                          sizeof entries)) > 0;) {
    for (long offset = 0; offset < size && found.empty();) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries + offset);
      offset += entry->d_reclen;
      const base::String file = ReadLink(entry->d_name, descriptors);
      if (const size_t at = file.rfind(log); at != base::String::npos) found.assign(file, 0, at);
    }
  }
  SystemCall(SYS_close, descriptors);
  return found;
}

Fields DescribeRunner(long runner, Framework framework, long child, bool is_around_run) {
  Fields started;
  AddArguments(started, InProcess(child, "cmdline"));
  const bool is_self = child == SystemCall(SYS_getpid);
  started.Text(Tag::kDirectory, is_self ? start_directory : ReadLink(InProcess(child, "cwd")));
  started.Number(Tag::kShared, is_around_run);
  base::Vector<uint64_t> settings;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry)
    settings.push_back(records::HashOfSetting(*entry));

  Fields fields;
  fields.Number(Tag::kFramework, framework);
  fields.Text(Tag::kPath, FindBuildFolder(runner, framework));
  AddArguments(fields, InProcess(runner, "cmdline"));
  fields.Nested(Tag::kChild, started);
  fields.Packed(Tag::kEnvironment, settings);
  return fields;
}

// Neither CTest nor Meson tells a test its name, so the report looks its command up in their lists.
void AddRunner(Fields& process) {
  // Room for /proc/PID/stat up to the parent's id, which follows a name of at most 15 bytes.
  constexpr size_t kStatBytes = 64;
  bool is_around_run = false;
  for (long child = SystemCall(SYS_getpid), pid = SystemCall(SYS_getppid); pid > 1;) {
    const base::String stat = ReadStart(InProcess(pid, "stat"), kStatBytes);
    const size_t name_end = stat.rfind(") ");
    if (name_end == base::String::npos || name_end + 3 >= stat.size()) return;
    const auto is = [&](const char* name) { return stat.find(name) != base::String::npos; };
    if (const bool is_ctest = is(" (ctest) "); is_ctest || is(" (meson) ") || is(" (meson.py) ")) {
      return process.Nested(
          Tag::kRunner, DescribeRunner(pid, is_ctest ? Framework::kCTest : Framework::kMeson, child,
                                       is_around_run));
    }
    is_around_run |= pid == SupervisorId();
    child = std::exchange(pid, std::strtol(&stat[name_end + std::strlen(") S")], nullptr, 10));
  }
}

}  // namespace

std::string_view PytestTest() {
  const char* setting = std::getenv(kPytestVariable);
  const std::string_view test = setting != nullptr ? setting : "";
  // It ends with the phase, such as " (setup)".
  return test.substr(0, test.rfind(" ("));
}

void DescribeLineage(Fields& process) {
  NoteStart();
  process.Text(Tag::kPath, ReadLink("/proc/self/exe"));
  AddArguments(process, "/proc/self/cmdline");
  // QEMU answers for the path above, and not for this one.
  Fields kernels_view;
  AddArguments(kernels_view, "/proc/thread-self/cmdline");
  process.Nested(Tag::kKernelsView, kernels_view);
  process.Text(Tag::kDirectory, start_directory);
  if (const unsigned long invoked = getauxval(AT_EXECFN); invoked != 0)
    process.Text(Tag::kInvokedAs, std::bit_cast<const char*>(invoked));
  process.Text(Tag::kTest, inherited_test);
  AddRunner(process);
}

}  // namespace racegate::runtime
