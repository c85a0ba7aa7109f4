#include "analyzer/runtime/process/tsan_suppressions.h"

#include <fcntl.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "analyzer/base/containers.h"
#include "analyzer/base/local_sockets.h"
#include "analyzer/base/system_call.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/records/remarks.h"
#include "analyzer/runtime/stacks/hiding.h"
#include "analyzer/runtime/threads/os_thread.h"

// The linker exports a program's definitions of these, because the runtime refers to them.
extern "C" __attribute__((weak, visibility("default"))) const char* __tsan_default_options();
extern "C" __attribute__((weak, visibility("default"))) const char* __tsan_default_suppressions();

namespace racegate::runtime {

namespace {

// Returns an errno, or 0.
int ReadSettingsFile(const base::String& path, base::String& text) {
  const long file =
      base::UninterruptedCall(SYS_openat, AT_FDCWD, path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return static_cast<int>(-file);
  char block[1024];
  long count = 0;
  while ((count = base::UninterruptedCall(SYS_read, file, block, sizeof block)) > 0 &&
         text.size() < records::kMaxRecordBytes / 2) {
    text.append(block, count);
  }
  base::SystemCall(SYS_close, file);
  return count > 0 ? EFBIG : static_cast<int>(-count);
}

void ReportUnreadable(const char* setting, const base::String& path, int error) {
  Remark(records::Type::kLoss, 0,
         base::String(setting) + " names the file " + path +
             ", which cannot be read: " + std::strerror(error));
}

// The last `suppressions` option so far.
struct NamedSuppressions {
  const char* setting = nullptr;
  base::String path;
};

// Options have the form NAME=VALUE, where the value may be in quotes.
void ScanTsanOptions(const char* setting, std::string_view options, NamedSuppressions& named,
                     int depth = 0) {
  constexpr std::string_view kSeparators = " ,:\n\t\r";
  constexpr int kDeepestInclude = 8;
  const auto take_until = [&](size_t end) {
    const std::string_view taken = options.substr(0, end);
    options.remove_prefix(std::min(taken.size() + 1, options.size()));
    return taken;
  };
  while (!options.empty()) {
    std::string_view name = take_until(options.find('='));
    name.remove_prefix(name.find_last_of(kSeparators) + 1);
    std::string_view ends = kSeparators;
    if (options.starts_with('"') || options.starts_with('\'')) {
      ends = options.substr(0, 1);
      options.remove_prefix(1);
    }
    const base::String value(take_until(options.find_first_of(ends)));
    if (name == "suppressions") named = {setting, value};
    if ((name != "include" && name != "include_if_exists") || depth == kDeepestInclude) continue;
    base::String included;
    const int error = ReadSettingsFile(value, included);
    if (error == 0) ScanTsanOptions(setting, included, named, depth + 1);
    if (error != 0 && name == "include") ReportUnreadable(setting, value, error);
  }
}

// A relative path may also count from the program's folder. Empty after a failure.
base::String ReadNamedSuppressions(const NamedSuppressions& named) {
  base::String text;
  int error = ReadSettingsFile(named.path, text);
  const Module* program = FindModule(getauxval(AT_ENTRY));
  if (error == ENOENT && !named.path.starts_with('/') && program != nullptr) {
    error =
        ReadSettingsFile(program->path.substr(0, program->path.rfind('/') + 1) + named.path, text);
  }
  if (error == 0) return text;
  ReportUnreadable(named.setting, named.path, error);
  return {};
}

void RecordSuppressions(const char* setting, std::string_view path, std::string_view text) {
  if (text.empty()) return;
  Record record(records::Type::kSuppressions);
  record.Text(records::Tag::kName, setting);
  record.Text(records::Tag::kPath, path);
  record.Text(records::Tag::kText, text);
  record.WriteToEveryFile();
}

std::string_view AskProgram(const char* (*function)()) {
  const char* answer = function != nullptr ? function() : nullptr;
  return answer != nullptr ? answer : "";
}

}  // namespace

void LoadTsanSuppressions() {
  const std::string_view default_options = AskProgram(__tsan_default_options);
  const std::string_view built_in = AskProgram(__tsan_default_suppressions);
  const char* options = std::getenv("TSAN_OPTIONS");
  const Scope thread;
  if (!thread) return;
  NamedSuppressions named;
  ScanTsanOptions("__tsan_default_options", default_options, named);
  if (options != nullptr) ScanTsanOptions("TSAN_OPTIONS", options, named);
  base::String text = named.path.empty() ? base::String() : ReadNamedSuppressions(named);
  if (text.empty() && built_in.empty()) return;
  RecordSuppressions(named.setting, named.path, text);
  RecordSuppressions("__tsan_default_suppressions", "", built_in);
  HideByOwnSuppressions(text.append("\n").append(built_in));
}

}  // namespace racegate::runtime
