// The loader binds a shared oneTBB's functions to the model. A static one is redirected here.

#include "annotations/tbb/fit.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <optional>

#include "analyzer/base/containers.h"
#include "analyzer/runtime/api/libraries.h"
#include "analyzer/runtime/api/loader.h"
#include "annotations/support/fit.h"
#include "annotations/support/stand_in.h"

namespace racegate::annotations::tbb {
namespace {

using runtime::DefinedFunction;
using runtime::LoadedModule;

// The library's entry points that need no stand-in. Each hands over no work and no memory, or does
// so through atomics that the headers hold.
constexpr std::string_view kEntriesThatOrderNothing =
    "allocate_bounded_queue_rep allocate_interleaved assertion_failure attach cache_line_size "
    "call_itt_notify cancel_group_execution capture_fp_settings constraints_default_concurrency "
    "constraints_threads_per_core construct core_type_count create create_itt_sync current_context "
    "current_suspend_point current_task_ptr deallocate_bounded_queue_rep deallocate_interleaved "
    "enter_parallel_phase exit_parallel_phase fill_core_type_indices fill_numa_indices finalize "
    "get get_assertion_handler global_control_active_value initialize "
    "is_group_execution_cancelled is_tbbmalloc_used is_writer isolate_within_arena "
    "itt_make_task_group itt_metadata_ptr_add itt_metadata_str_add itt_region_begin itt_region_end "
    "itt_relation_add itt_set_sync_name itt_task_begin itt_task_end max_concurrency "
    "numa_default_concurrency numa_node_count reset set_assertion_handler terminate "
    "throw_exception wait_bounded_queue_monitor wait_on_address "
    // The classes of its exceptions.
    "bad_last_alloc missing_wait unsafe_wait user_abort";

// Other overloads of these do have one.
constexpr std::string_view kOverloadsThatOrderNothing =
    "7destroyERNS0_2d114global_controlE 14execution_slotERKNS0_2d115task_arena_baseE";

constexpr std::string_view kOldInterface = "it predates oneTBB 2021, and has another interface";

// Of the latest copy that was loaded. Zero if it is not known.
constinit std::atomic<int> interface_version{0};

base::String Describe() {
  constexpr int kFirstOfOneTbb = 12000;
  const int version = interface_version;
  char name[48] = "oneTBB";
  if (version != 0) {
    std::snprintf(name, sizeof name, "%s with interface version %d",
                  version < kFirstOfOneTbb ? "TBB" : "oneTBB", version);
  }
  return DescribeLibrary(name, "libtbb.so");
}

StandIn* FindTbbStandIn(std::string_view symbol) {
  const bool may_have_one = symbol.starts_with("_ZN3tbb6detail2r1") ||
                            symbol.starts_with("scalable_") || symbol.starts_with("_ZN3rml");
  return may_have_one ? FindStandIn(symbol) : nullptr;
}

// Each new version of the library's interface gets a namespace after r1.
bool IsUnknownEntry(std::string_view symbol) {
  if (!MangledInside("3tbb6detail2r", symbol)) return false;
  std::optional<std::string_view> name = MangledInside("3tbb6detail2r1", symbol);
  return !name || (FindStandIn(symbol) == nullptr && !IsListed(*name, kOverloadsThatOrderNothing) &&
                   !IsListed(TakeIdentifier(*name), kEntriesThatOrderNothing));
}

bool IsOfOldInterface(std::string_view symbol) {
  return MangledInside("3tbb8internal", symbol) || MangledInside("3tbb10interface", symbol) ||
         MangledInside("3tbb4task", symbol);
}

// Also true of a template that is instantiated for one of the library's own types.
bool IsOwnFunction(std::string_view symbol) {
  return symbol.starts_with("_ZN3rml") || symbol.starts_with("scalable_") ||
         (symbol.find("3tbb6detail") != std::string_view::npos &&
          symbol.find("2r1") != std::string_view::npos);
}

void DeclareOwnCode(const LoadedModule& module, bool is_all_of_it) {
  base::Vector<runtime::CodeSpan> spans;
  if (is_all_of_it) {
    spans.push_back({module.begin, module.end});
  } else if (std::ranges::any_of(module.functions, FindTbbStandIn, &DefinedFunction::name)) {
    for (const DefinedFunction& function : module.functions) {
      if (IsOwnFunction(function.name))
        spans.push_back({function.address, function.address + function.size});
    }
  }
  runtime::DeclareLibraryCode(spans);
}

// The loader binds the users of every exported copy to the model, which has one original. That is
// right if the first copy is global, since the loader would then have chosen it for them all.
void CheckPrivateCopies(const LoadedModule& module) {
  constexpr std::string_view kEntry =
      "_ZN3tbb6detail2r15spawnERNS0_2d14taskERNS2_18task_group_contextE";
  static constinit std::optional<runtime::ModuleId> first;
  const auto entry = std::ranges::find(module.functions, kEntry, &DefinedFunction::name);
  if (module.is_program || entry == module.functions.end() ||
      entry->binding == DefinedFunction::Binding::kLocal || runtime::FindNext(kEntry) != nullptr) {
    return;
  }
  if (!first || !runtime::IsStillLoaded(*first)) return void(first = module.id);
  ReportMisfit(Concatenate({module.file_name, " exports a second copy of it; share one"}));
}

void ExamineTbb(const LoadedModule& module) {
  CheckPrivateCopies(module);
  const bool is_shared_copy = module.file_name.starts_with("libtbb");
  if (!is_shared_copy && !module.is_checked) return;
  const auto version =
      std::ranges::find(module.functions, "TBB_runtime_interface_version", &DefinedFunction::name);
  // It only returns a constant, so it may run before the library's constructors.
  if (version != module.functions.end())
    interface_version = reinterpret_cast<int (*)()>(version->address)();
  if (!module.is_checked) return;

  DeclareOwnCode(module, is_shared_copy);
  if (is_shared_copy) return;
  for (const runtime::CalledFunction& call : module.calls) {
    if (IsOfOldInterface(call.name)) return ReportMisfit(kOldInterface);
    if (IsUnknownEntry(call.name)) return ReportUnknownCall(Describe(), module, call.name);
  }
  RedirectToStandIns(module, "oneTBB", FindTbbStandIn);
}

RACEGATE_EXAMINE_MODULES(ExamineTbb);

}  // namespace

void ReportMisfit(std::string_view why) { runtime::ReportMisfit({}, Describe(), why); }

bool IsOwnCall(runtime::Caller caller) { return in_library || runtime::IsLibraryCode(caller); }

// A static copy shares the program's ITT library, so its notifications cannot be left unbound. The
// collector drops its own calls, and these drop those that its headers ask for.

RACEGATE_STAND_IN("_ZN3tbb6detail2r115call_itt_notifyEiPv", void, TbbNotifyItt, (int, void*)) {}

RACEGATE_STAND_IN("_ZN3tbb6detail2r115create_itt_syncEPvPKcS4_", void, TbbDeclareToItt,
                  (void*, const char*, const char*)) {}

// A prebuilt library may run the program's callbacks on an old TBB. Its work begins with these.

RACEGATE_INTERPOSE("", "_ZN3tbb8internal19allocate_root_proxy8allocateEm", void*, OldTbbRoot,
                   (size_t size)) {
  ReportMisfit(kOldInterface);
  return real_OldTbbRoot(size);
}

RACEGATE_INTERPOSE("", "_ZNK3tbb8internal32allocate_root_with_context_proxy8allocateEm", void*,
                   OldTbbRootInContext, (const void* proxy, size_t size)) {
  ReportMisfit(kOldInterface);
  return real_OldTbbRootInContext(proxy, size);
}

}  // namespace racegate::annotations::tbb
