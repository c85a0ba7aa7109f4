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
#include "analyzer/records/qemu_command.h"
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

bool LacksOurPart(const RunVariable& variable, std::string_view given) {
  return !variable.value.empty() &&
         (variable.our_entries.empty()
              ? given.empty()
              : given.find(variable.our_entries) == std::string_view::npos);
}

bool BelongsToInnerRun(char* const* environment) {
  const std::string_view folder = ValueIn(environment, records::kFolderVariable);
  return !folder.empty() && folder != run_variables[0].value;
}

bool IsMissing(const RunVariable& variable, char* const* environment) {
  return !BelongsToInnerRun(environment) &&
         LacksOurPart(variable, ValueIn(environment, variable.name));
}

size_t SettingSize(const RunVariable& variable, std::string_view theirs) {
  return variable.name.size() + variable.value.size() + theirs.size() + sizeof "=:";
}

// Writes NAME=OURS:THEIRS and a zero. Returns their end.
char* WriteSetting(const RunVariable& variable, std::string_view theirs, char* text) {
  for (const std::string_view part : {variable.name, std::string_view("="), variable.value,
                                      std::string_view(theirs.empty() ? "" : ":"), theirs})
    text = std::ranges::copy(part, text).out;
  *text = '\0';
  return text + 1;
}

// Calls lacks(variable, the value that it gets) for each that QEMU's guest would lack. Returns the
// index at which QEMU's options end.
template <typename Visitor>
size_t ForEachLackOfGuest(std::span<char* const> arguments, char* const* environment,
                          const Visitor& lacks) {
  if (arguments.empty() || !records::IsQemu(arguments[0]) || BelongsToInnerRun(environment))
    return 0;
  auto end = arguments.end();
  for (const RunVariable& variable : run_variables) {
    std::string_view given = ValueIn(environment, variable.name);
    const auto apply = [&](std::string_view option, std::string_view list) {
      while ((option == "E" || option == "U") && !list.empty()) {
        const std::string_view entry = list.substr(0, list.find(','));
        list.remove_prefix(std::min(entry.size() + 1, list.size()));
        if (entry.substr(0, entry.find('=')) == variable.name)
          given = entry.substr(std::min(variable.name.size() + 1, entry.size()));
      }
    };
    apply("E", ValueIn(environment, "QEMU_SET_ENV"));
    apply("U", ValueIn(environment, "QEMU_UNSET_ENV"));
    end = records::ForEachQemuOption(arguments.begin() + 1, arguments.end(), apply);
    if (LacksOurPart(variable, given)) lacks(variable, given);
  }
  return end - arguments.begin();
}

}  // namespace

size_t BytesToMend(char* const* environment) {
  size_t bytes = 0;
  for (const RunVariable& variable : run_variables) {
    if (IsMissing(variable, environment))
      bytes += SettingSize(variable, ValueIn(environment, variable.name));
  }
  if (bytes == 0) return 0;
  return bytes + (EntriesOf(environment).size() + std::size(run_variables) + 1) * sizeof(char*);
}

char* const* MendEnvironment(char* const* environment, void* storage) {
  const std::span<char* const> given = EntriesOf(environment);
  auto** const entries = static_cast<char**>(storage);
  auto* text = reinterpret_cast<char*>(entries + given.size() + std::size(run_variables) + 1);
  char** end = std::ranges::copy(given, entries).out;
  for (const RunVariable& variable : run_variables) {
    if (!IsMissing(variable, environment)) continue;
    end = std::remove_if(entries, end, [&](char* entry) { return Sets(entry, variable.name); });
    *end++ = text;
    text = WriteSetting(variable, ValueIn(environment, variable.name), text);
  }
  *end = nullptr;
  return entries;
}

size_t BytesToMendGuest(char* const* arguments, char* const* environment) {
  size_t bytes = 0;
  ForEachLackOfGuest(EntriesOf(arguments), environment,
                     [&](const RunVariable& variable, std::string_view theirs) {
                       bytes += SettingSize(variable, theirs);
                     });
  if (bytes == 0) return 0;
  return bytes + (EntriesOf(arguments).size() + 2 * std::size(run_variables) + 1) * sizeof(char*);
}

// The last of QEMU's settings counts, so ours follow the user's.
char* const* MendGuest(char* const* arguments, char* const* environment, void* storage) {
  const std::span<char* const> given = EntriesOf(arguments);
  auto** const words = static_cast<char**>(storage);
  auto* text = reinterpret_cast<char*>(words + given.size() + 2 * std::size(run_variables) + 1);
  char** const added = std::ranges::copy(given, words).out;
  char** end = added;
  const size_t program = ForEachLackOfGuest(
      given, environment, [&](const RunVariable& variable, std::string_view theirs) {
        *end++ = const_cast<char*>("-E");
        *end++ = std::exchange(text, WriteSetting(variable, theirs, text));
      });
  std::rotate(words + program, added, end);
  *end = nullptr;
  return words;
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
