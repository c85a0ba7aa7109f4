// Checks that each module uses libgomp only in ways that the model sees.

#include "annotations/support/fit.h"

#include <algorithm>
#include <string_view>

#include "analyzer/runtime/api/libraries.h"
#include "annotations/libgomp/library.h"

namespace racegate::annotations::libgomp {
namespace {

// These need no model: they order nothing, and run none of the program's code.
constexpr std::string_view kHarmless =
    "GOMP_add_alloc GOMP_cancel GOMP_cancellation_point GOMP_error GOMP_is_alloc "
    "GOMP_offload_register GOMP_offload_register_ver GOMP_offload_unregister "
    "GOMP_offload_unregister_ver GOMP_target_end_data GOMP_target_map_indirect_ptr "
    "GOMP_task_reduction_remap GOMP_taskgroup_reduction_unregister GOMP_taskyield GOMP_warning";

bool Defines(const runtime::LoadedModule& module, std::string_view name) {
  return std::ranges::count(module.functions, name, &runtime::DefinedFunction::name) != 0;
}

void ExamineUseOfLibgomp(const runtime::LoadedModule& module) {
  if (!module.is_checked || module.file_name.starts_with("libgomp")) return;
  for (const runtime::CalledFunction& call : module.calls) {
    if (call.name.starts_with("GOMP_") && !IsListed(call.name, kHarmless) &&
        std::ranges::count(Entries(), call.name, &Entry::name) == 0) {
      ReportUnknownCall(DescribeLibrary("libgomp", "libgomp"), module, call.name);
    }
  }
  if (Defines(module, "GOMP_parallel") && !Defines(module, "__kmpc_fork_call")) {
    runtime::ReportMisfit({}, "libgomp",
                          Concatenate({"it is linked statically into ", module.file_name,
                                       ", and only the shared library is modelled"}));
  }
}

RACEGATE_EXAMINE_MODULES(ExamineUseOfLibgomp);

}  // namespace
}  // namespace racegate::annotations::libgomp
