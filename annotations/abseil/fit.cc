// Finds Abseil in a module, under any version's namespace, shared or static.

#include "annotations/support/fit.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "analyzer/base/containers.h"
#include "analyzer/runtime/api/libraries.h"
#include "annotations/abseil/library.h"

namespace racegate::annotations::abseil {
namespace {

// Everything in these either has a stand-in, or is known to need none.
constexpr std::string_view kModelledScopes[] = {"5Mutex",
                                                "7CondVar",
                                                "19ReleasableMutexLock",
                                                "12Notification",
                                                "15BlockingCounter",
                                                "7Barrier",
                                                "13base_internal12SpinLockWait",
                                                "13base_internal8SpinLock8SlowLock"};

// Nor do the constructors and destructors that have no stand-in.
constexpr std::string_view kMembersThatOrderNothing =
    "AssertHeld AssertNotHeld AssertReaderHeld Dtor EnableDebugLog EnableInvariantDebugging "
    "ForgetDeadlockInfo InternalAttemptToUseMutexInFatalSignalHandler Signal SignalAll";

struct Name {
  std::string_view version;
  std::string_view rest;
};

// Only of a function in a modelled scope.
std::optional<Name> Parse(std::string_view symbol) {
  const std::optional<std::string_view> inside = MangledInside("4absl", symbol);
  if (!inside) return std::nullopt;
  Name name{{}, *inside};
  const auto is_modelled = [&] {
    return std::ranges::any_of(
        kModelledScopes, [&](std::string_view scope) { return name.rest.starts_with(scope); });
  };
  if (!is_modelled()) name.version = TakeIdentifier(name.rest);
  return is_modelled() ? std::optional(name) : std::nullopt;
}

StandIn* FindByAnyVersion(std::string_view symbol) {
  const std::optional<Name> name = Parse(symbol);
  if (!name) return nullptr;
  base::String key = RACEGATE_ABSEIL_PREFIX;
  for (const char letter : name->rest) {
    if (letter == '_' && key[key.size() - 2] == 'S') key.pop_back();  // S0_ becomes S_.
    key += letter;
  }
  // Both forms of a constructor or destructor are one function, of which a link may keep one name.
  if (key.ends_with("D1Ev") || key.ends_with("C1Ei")) key[key.size() - 3] = '2';
  return FindStandIn(key);
}

bool OrdersNothing(std::string_view rest) {
  TakeIdentifier(rest);
  const std::string_view member = TakeIdentifier(rest);
  return member.empty() || IsListed(member, kMembersThatOrderNothing);
}

base::String Describe(std::string_view version) {
  return Concatenate({"Abseil", version.empty() ? "" : " ", version});
}

void ExamineAbseil(const runtime::LoadedModule& module) {
  std::optional<std::string_view> version;
  bool imports_mutex = false;
  for (const runtime::CalledFunction& call : module.calls) {
    const std::optional<Name> name = Parse(call.name);
    if (!name) continue;
    version = name->version;
    imports_mutex |= call.is_imported && name->rest.starts_with("5Mutex");
    if (FindByAnyVersion(call.name) == nullptr && !OrdersNothing(name->rest))
      return ReportUnknownCall(Describe(name->version), module, call.name);
  }

  // What a user of the shared library defines are its own copies of inline functions.
  if (imports_mutex) return;
  base::Vector<runtime::DefinedFunction> functions;
  for (const runtime::DefinedFunction& function : module.functions) {
    const std::optional<Name> name = Parse(function.name);
    // The linker may have folded an empty destructor into every other empty function.
    constexpr uint64_t kEmptyFunctionBytes = 8;
    if (!name || (name->rest.starts_with("5MutexD") && function.size <= kEmptyFunctionBytes))
      continue;
    version = name->version;
    functions.push_back(function);
  }
  if (!version) return;
  runtime::LoadedModule library = module;
  library.functions = functions;
  RedirectToStandIns(library, Describe(*version), FindByAnyVersion);
}

RACEGATE_EXAMINE_MODULES(ExamineAbseil);

}  // namespace
}  // namespace racegate::annotations::abseil
