#include "annotations/support/stand_in.h"

#include <algorithm>

#include "analyzer/base/spin_lock.h"
#include "annotations/support/fit.h"

// The linker defines these.
extern "C" __attribute__((
    visibility("hidden"))) racegate::annotations::StandIn __start_racegate_stand_ins[],
    __stop_racegate_stand_ins[];

namespace racegate::annotations {
namespace {

using runtime::CalledFunction;
using runtime::DefinedFunction;
using runtime::LoadedModule;

// Only examiners write StandIn::uses, one at a time.
constinit base::SpinLock uses_lock;

// Returns what went wrong, if anything.
std::string_view Redirect(const LoadedModule& module, const DefinedFunction& function,
                          StandIn& stand_in) {
  for (size_t copy = kInterposedCopy + 1; copy < kCopies; ++copy) {
    StandIn::Use& use = stand_in.uses[copy];
    if (use.function != 0 && runtime::IsStillLoaded(use.module)) continue;
    void* original = runtime::CopyEntryOf(function);
    if (original == nullptr) return "its first instructions cannot be moved";
    {
      const std::lock_guard hold(uses_lock);
      use = {module.id, function.address, original};
    }
    return runtime::RedirectEntryOf(function, stand_in.bind(copy, original))
               ? ""
               : "its code cannot be written";
  }
  return "the process has too many copies of it";
}

bool CallsStrippedCopy(const LoadedModule& module, StandIn* (*find)(std::string_view)) {
  const auto has_call = [&](bool is_imported) {
    return std::ranges::any_of(module.calls, [&](const CalledFunction& call) {
      return call.is_imported == is_imported && find(call.name) != nullptr;
    });
  };
  return module.is_stripped && has_call(false) && !has_call(true);
}

}  // namespace

std::span<StandIn> StandIns() { return {__start_racegate_stand_ins, __stop_racegate_stand_ins}; }

StandIn* FindStandIn(std::string_view symbol) {
  const auto found = std::ranges::find(StandIns(), symbol, &StandIn::symbol);
  return found != StandIns().end() ? &*found : nullptr;
}

void RedirectToStandIns(const LoadedModule& module, std::string_view library,
                        StandIn* (*find)(std::string_view)) {
  // Several names may stand for one function.
  base::HashSet<uintptr_t> redirected;
  for (const DefinedFunction& function : module.functions) {
    // A weak one is an inline function of a header, which calls the library.
    StandIn* stand_in =
        function.binding != DefinedFunction::Binding::kWeak ? find(function.name) : nullptr;
    if (stand_in == nullptr || !redirected.insert(function.address).second) continue;
    const std::string_view failure = Redirect(module, function, *stand_in);
    if (failure.empty()) continue;
    return runtime::ReportMisfit({}, library,
                                 Concatenate({"racegate cannot stand in for ", function.name,
                                              " in ", module.file_name, ", since ", failure}));
  }
  if (redirected.empty() && CallsStrippedCopy(module, find)) ReportStrippedCopy(library, module);
}

void* OriginalBehind(void* function) {
  const std::lock_guard hold(uses_lock);
  for (const StandIn& stand_in : StandIns()) {
    for (const StandIn::Use& use : stand_in.uses) {
      if (use.function == runtime::Address(function)) return use.original;
    }
  }
  return function;
}

}  // namespace racegate::annotations
