// Finds a modelled library that is linked into a stripped file which GCC built. Only racegate's
// pass lists the calls that a file makes, so here nothing but the library's own text gives it away.

#include <algorithm>
#include <string_view>

#include "analyzer/runtime/api/libraries.h"
#include "annotations/support/fit.h"

namespace racegate::annotations {

namespace {

// A library, and a message that each release of it has.
constexpr std::string_view kMarkers[][2] = {{"libgomp", "GOMP_SPINCOUNT"},
                                            {"Abseil", "Mutex corrupt: both reader and writer"},
                                            {"oneTBB", "TBB Warning: %s"}};

void ExamineStrippedModule(const runtime::LoadedModule& module) {
  const auto imports = [&](std::string_view name) {
    return std::ranges::count(module.calls, name, &runtime::CalledFunction::name) != 0;
  };
  if (!module.is_stripped || !imports("__tsan_init")) return;
  for (const auto& [library, marker] : kMarkers) {
    if (runtime::HasConstant(module.id, marker)) ReportStrippedCopy(library, module);
  }
}

RACEGATE_EXAMINE_MODULES(ExamineStrippedModule);

}  // namespace

}  // namespace racegate::annotations
