#include "annotations/openmp/libomp_fit.h"

#include <atomic>
#include <cstdint>

#include "analyzer/runtime/api/libraries.h"
#include "annotations/openmp/registers.h"
#include "annotations/support/fit.h"
#include "annotations/support/interpose.h"

namespace racegate::annotations::openmp {
namespace {

enum class Fit : uint8_t { kNoTool, kLacksEvents, kFits, kReported };
constinit std::atomic<Fit> fit{Fit::kNoTool};

// libomp looks for a tool as it starts. It may have been loaded under libgomp's name.
void StartLibomp() {
  for (const char* library : {"libomp", "libiomp", "libgomp"}) {
    if (void* function = FindOriginal(library, "__kmpc_global_thread_num"))
      return static_cast<void>(reinterpret_cast<int (*)(void*)>(function)(nullptr));
  }
}

}  // namespace

void NoteToolStarted(const Ompt& ompt) {
  fit = ompt.has_refused() ? Fit::kLacksEvents : Fit::kFits;
}

void CheckLibomp(runtime::Caller caller) {
  if (fit >= Fit::kFits || !runtime::IsInstrumented(caller)) return;
  StartLibomp();
  if (fit >= Fit::kFits) return;
  runtime::ReportMisfit(
      caller, DescribeLibrary("libomp", "libomp"),
      fit == Fit::kLacksEvents
          ? "it does not announce all of its work, as LLVM's does from version 15"
          : "it was built without the OpenMP tool interface, or the program has a tool of its own");
  fit = Fit::kReported;
}

#define RACEGATE_FORK_ENTRY(symbol, function)                                                \
  RACEGATE_LIBOMP(symbol, void, function, (RACEGATE_REGISTER_PARAMETERS)) {                  \
    CheckLibomp(RACEGATE_CALLER());                                                          \
    auto* real =                                                                             \
        reinterpret_cast<void (*)(RACEGATE_REGISTER_PARAMETERS)>(real_##function.address()); \
    [[clang::musttail]] return real(RACEGATE_REGISTER_ARGUMENTS);                            \
  }

RACEGATE_FORK_ENTRY("__kmpc_fork_call", OmpFork)
RACEGATE_FORK_ENTRY("__kmpc_fork_teams", OmpForkTeams)

}  // namespace racegate::annotations::openmp
