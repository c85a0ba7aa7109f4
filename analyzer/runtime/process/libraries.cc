#include "analyzer/runtime/process/libraries.h"

#include <link.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <span>

#include "analyzer/base/containers.h"
#include "analyzer/records/format.h"
#include "analyzer/records/libraries.h"
#include "analyzer/runtime/api/libraries.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/machine_code/machine_code.h"
#include "analyzer/runtime/modules/code_origin.h"
#include "analyzer/runtime/modules/entry_patch.h"
#include "analyzer/runtime/modules/find_object.h"
#include "analyzer/runtime/modules/library_code.h"
#include "analyzer/runtime/modules/module_symbols.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/records/remarks.h"
#include "analyzer/runtime/records/withholding.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

// The linker defines these.
extern "C" __attribute__((weak, visibility("hidden")))
const racegate::runtime::Examiner __start_racegate_examiners[],
    __stop_racegate_examiners[];

namespace racegate::runtime {

namespace {

// Under the loader's lock, which dl_iterate_phdr holds.
constinit base::Lazy<base::HashSet<const Module*>> examined_modules;
constinit uint64_t loads_examined = 0;

bool HoldsCheckedCode(const Module& module, const ModuleSymbols& symbols) {
  // Its constructors, which declare it instrumented, may not have run yet.
  const auto is_hook = [](const CalledFunction& call) {
    return call.name == "__racegate_module_init" || call.name == "__tsan_init";
  };
  const Scope thread;
  return module.coverage != records::Coverage::kNone ||
         std::ranges::any_of(symbols.calls(), is_hook) ||
         (module.is_program && !IsSystemOrExempt(module));
}

void ShowToExaminers(const Module& module) {
  // The runtime exports the libraries' names, and is none of them.
  const uintptr_t own = Address(&loads_examined);
  if (module.begin <= own && own < module.end) return;
  ForgetLibraryCode(module.begin, module.end);
  ModuleSymbols symbols(module);
  const bool is_checked = HoldsCheckedCode(module, symbols);
  const bool is_stripped = !is_checked || !symbols.ReadFile();
  const LoadedModule shown{
      ModuleId{Address(&module)},
      records::FileNameOf(module.path),
      module.begin,
      module.end,
      module.is_program,
      is_checked,
      is_stripped,
      symbols.functions(),
      std::span(symbols.calls()).first(is_checked ? symbols.calls().size() : 0)};
  for (const Examiner examine : std::span(__start_racegate_examiners, __stop_racegate_examiners))
    examine(shown);
}

// Null for a module that another thread is still loading.
const Module* ModuleOf(const dl_phdr_info& loaded) {
  const std::span segments(loaded.dlpi_phdr, loaded.dlpi_phnum);
  const auto first = std::ranges::find(segments, Elf64_Word{PT_LOAD}, &Elf64_Phdr::p_type);
  const Scope thread;
  return (thread || !IsActive()) && first != segments.end()
             ? FindModule(loaded.dlpi_addr + first->p_vaddr)
             : nullptr;
}

// A thread may wait inside Abseil when the first checked library is loaded, and must then return
// through the model. So Abseil is redirected as it is loaded, even while the runtime is passive.
int ExamineIfAbseil(dl_phdr_info* loaded, size_t, void*) {
  if (!records::FileNameOf(loaded->dlpi_name).starts_with("libabsl_")) return 0;
  const Module* module = ModuleOf(*loaded);
  if (module != nullptr && examined_modules->insert(module).second) ShowToExaminers(*module);
  return 0;
}

// Called for the first module alone, so that none is unloaded meanwhile.
int ExamineAllIfAnyIsNew(dl_phdr_info* first, size_t, void*) {
  if (first->dlpi_adds == loads_examined) return 1;
  base::Vector<const Module*> modules;
  dl_iterate_phdr(
      [](dl_phdr_info* loaded, size_t, void* list) {
        static_cast<decltype(modules)*>(list)->push_back(ModuleOf(*loaded));
        return 0;
      },
      &modules);
  if (std::erase(modules, nullptr) == 0) loads_examined = first->dlpi_adds;
  for (size_t index = modules.size(); index-- > 0;) {
    if (examined_modules->insert(modules[index]).second) ShowToExaminers(*modules[index]);
  }
  return 1;
}

}  // namespace

void ExamineNewModules() {
  RefreshLoadedObjects();
  // This comes first, since a patch would overwrite the jump at a redirected entry.
  PatchLoadedModules();
  if (!IsActive() && std::getenv(records::kFolderVariable) == nullptr) return;
  const int saved_errno = errno;
  dl_iterate_phdr(IsActive() ? ExamineAllIfAnyIsNew : ExamineIfAbseil, nullptr);
  errno = saved_errno;
}

void ReportMisfit(Caller caller, std::string_view library, std::string_view why) {
  Activate();
  const Scope thread;
  if (!thread) return;
  base::String text = "racegate's model does not fit ";
  text.append(library).append(": ").append(why);
  text += ". Races and lock orders in this process were not judged from then on";
  Remark(records::Type::kLoss, caller != Caller{} ? StackAt(*thread->os_thread, caller) : 0, text);
  has_misfit = true;
}

bool HasConstant(ModuleId id, std::string_view text) {
  const auto* module = std::bit_cast<const Module*>(id);
  return ConstantsMention(module->bias, SegmentsOf(*module), text);
}

bool IsStillLoaded(ModuleId id) {
  const auto* module = std::bit_cast<const Module*>(id);
  const Scope if_possible;
  return FindModule(module->begin) == module;
}

void* CopyEntryOf(const DefinedFunction& function) {
  return std::bit_cast<void*>(CopyEntry(function.address, function.size));
}

bool RedirectEntryOf(const DefinedFunction& function, uintptr_t replacement) {
  return Redirect(function.address, replacement);
}

}  // namespace racegate::runtime
