#include "analyzer/runtime/interceptors/child_environment.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include "analyzer/base/allocator.h"
#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/records/format.h"
#include "analyzer/records/schedule.h"

namespace racegate::runtime {

namespace {

struct RunVariable {
  std::string_view name;
  // For a list that the user has a share in: what marks the entries that are ours.
  std::string_view our_entries = {};
  // Our part of what the process got; empty if it got none.
  std::string_view value = {};
};

constinit RunVariable run_variables[] = {
    {records::kFolderVariable},
    {records::kSupervisorVariable},
    {records::kAllSchedulesVariable},
    {records::kScheduleVariable},
    {records::kAnnotatedDeadlockVariable},
    {"INTEL_LIBITTNOTIFY64"},
    {"LD_PRELOAD", "libracegate_rt.so"},
    {"LD_LIBRARY_PATH", "/lib/racegate/"},
};

std::span<char* const> EntriesOf(char* const* environment) {
  size_t count = 0;
  while (environment != nullptr && environment[count] != nullptr) ++count;
  return {environment, count};
}

bool Sets(const char* entry, std::string_view name) {
  return std::strncmp(entry, name.data(), name.size()) == 0 && entry[name.size()] == '=';
}

// The loader heeds the last setting.
std::string_view ValueIn(char* const* environment, std::string_view name) {
  std::string_view value;
  for (const char* entry : EntriesOf(environment)) {
    if (Sets(entry, name)) value = entry + name.size() + 1;
  }
  return value;
}

// The values are copied, since some programs write their title over the originals.
__attribute__((constructor)) void RememberRunVariables() {
  if (ValueIn(environ, records::kFolderVariable).empty()) return;
  for (RunVariable& variable : run_variables) {
    std::string_view rest = ValueIn(environ, variable.name);
    base::String& ours = *base::New<base::String>();
    if (variable.our_entries.empty()) ours = std::exchange(rest, {});
    while (!rest.empty()) {
      const std::string_view entry = rest.substr(0, rest.find(':'));
      rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
      if (entry.find(variable.our_entries) == std::string_view::npos) continue;
      ours.append(ours.empty() ? "" : ":").append(entry);
    }
    variable.value = ours;
  }
}

bool IsMissing(const RunVariable& variable, char* const* environment) {
  // A child that is given another folder belongs to a run inside this one.
  const std::string_view folder = ValueIn(environment, records::kFolderVariable);
  if (variable.value.empty() || (!folder.empty() && folder != run_variables[0].value)) return false;
  const std::string_view given = ValueIn(environment, variable.name);
  return variable.our_entries.empty() ? given.empty()
                                      : given.find(variable.our_entries) == std::string_view::npos;
}

}  // namespace

size_t BytesToMend(char* const* environment) {
  size_t bytes = 0;
  for (const RunVariable& variable : run_variables) {
    if (!IsMissing(variable, environment)) continue;
    bytes += variable.name.size() + variable.value.size() +
             ValueIn(environment, variable.name).size() + sizeof "=:";
  }
  if (bytes == 0) return 0;
  return bytes + (EntriesOf(environment).size() + std::size(run_variables) + 1) * sizeof(char*);
}

char* const* MendEnvironment(char* const* environment, void* storage) {
  const std::span<char* const> given = EntriesOf(environment);
  auto** const entries = static_cast<char**>(storage);
  auto* text = reinterpret_cast<char*>(entries + given.size() + std::size(run_variables) + 1);
  const auto append = [&](std::string_view part) { text = std::ranges::copy(part, text).out; };
  char** end = std::ranges::copy(given, entries).out;
  for (const RunVariable& variable : run_variables) {
    if (!IsMissing(variable, environment)) continue;
    end = std::remove_if(entries, end, [&](char* entry) { return Sets(entry, variable.name); });
    *end++ = text;
    append(variable.name);
    append("=");
    append(variable.value);
    if (const std::string_view theirs = ValueIn(environment, variable.name); !theirs.empty()) {
      append(":");
      append(theirs);
    }
    *text++ = '\0';
  }
  *end = nullptr;
  return entries;
}

void MendOwnEnvironment() {
  static constinit base::SpinLock lock;
  if (BytesToMend(environ) == 0) return;
  const std::lock_guard hold(lock);
  const size_t bytes = BytesToMend(environ);
  // Never freed, and the old array is left as it is: other threads may be reading either.
  if (void* storage = bytes != 0 ? std::malloc(bytes) : nullptr) {
    environ = const_cast<char**>(MendEnvironment(environ, storage));
  }
}

}  // namespace racegate::runtime
