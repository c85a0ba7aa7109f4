// OpenMP's `target` constructs, which are not modelled. A run in which one is used has no verdict.

#include <cstdint>

#include "analyzer/runtime/api/libraries.h"
#include "annotations/libgomp/library.h"
#include "annotations/openmp/registers.h"

namespace racegate::annotations::libgomp {

#define RACEGATE_NOT_MODELLED(symbol, version)                                                  \
  RACEGATE_LIBGOMP_ENTRY(entry_##symbol, #symbol);                                              \
  __asm__(".symver __racegate_" #symbol ", " #symbol "@RACEGATE");                              \
  __asm__(".symver __racegate_" #symbol ", " #symbol "@" version ", remove");                   \
  RACEGATE_EXPORT long __racegate_##symbol(RACEGATE_REGISTER_PARAMETERS) {                      \
    runtime::ReportMisfit(RACEGATE_CALLER(), "libgomp",                                         \
                          "the program called " #symbol ", and offloading is not modelled");    \
    auto* real =                                                                                \
        LibraryOf(CodeOf(RACEGATE_CALLER())).As<decltype(__racegate_##symbol)>(entry_##symbol); \
    [[clang::musttail]] return real(RACEGATE_REGISTER_ARGUMENTS);                               \
  }

RACEGATE_NOT_MODELLED(GOMP_target, "GOMP_4.0")
RACEGATE_NOT_MODELLED(GOMP_target_data, "GOMP_4.0")
RACEGATE_NOT_MODELLED(GOMP_target_update, "GOMP_4.0")
RACEGATE_NOT_MODELLED(GOMP_teams, "GOMP_4.0")
RACEGATE_NOT_MODELLED(GOMP_target_data_ext, "GOMP_4.5")
RACEGATE_NOT_MODELLED(GOMP_target_enter_exit_data, "GOMP_4.5")
RACEGATE_NOT_MODELLED(GOMP_target_ext, "GOMP_4.5")
RACEGATE_NOT_MODELLED(GOMP_target_update_ext, "GOMP_4.5")
RACEGATE_NOT_MODELLED(GOMP_teams4, "GOMP_5.1")
RACEGATE_NOT_MODELLED(GOMP_interop, "GOMP_5.1.3")

}  // namespace racegate::annotations::libgomp
