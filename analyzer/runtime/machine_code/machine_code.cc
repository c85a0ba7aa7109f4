#include "analyzer/runtime/machine_code/machine_code.h"

#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <optional>
#include <span>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/records/debugging.h"
#include "analyzer/runtime/accesses/queued_misses.h"
#include "analyzer/runtime/accesses/stack_context.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/machine_code/patched_code.h"
#include "analyzer/runtime/machine_code/plan.h"
#include "analyzer/runtime/modules/code_origin.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/records/supervisor.h"
#include "analyzer/runtime/threads/os_thread.h"

#if defined(__aarch64__)
extern "C" void __racegate_asm_detect_features();
#endif

namespace racegate::runtime {

namespace {

constinit base::SpinLock patching_lock;
constinit base::Lazy<PatchedCode> patched_code;
// The loader's count of modules added, when all of them had been seen.
constinit std::atomic<uint64_t> modules_seen{0};
constinit std::atomic<bool> has_generated_code{false};

bool Patches() { return kPatchesCode && FindPatchScope() != PatchScope::kNothing; }

// Calls visit(an address in the module, the loader's count of modules added), until that returns
// true. The loader's lock must not be taken inside a Scope.
template <typename Visitor>
void ForEachLoaded(Visitor visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* loaded, size_t, void* data) {
        const std::span segments(loaded->dlpi_phdr, loaded->dlpi_phnum);
        const auto first = std::ranges::find(segments, PT_LOAD, &Elf64_Phdr::p_type);
        const bool stops =
            first != segments.end() &&
            (*static_cast<Visitor*>(data))(loaded->dlpi_addr + first->p_vaddr, loaded->dlpi_adds);
        return stops ? 1 : 0;
      },
      &visit);
}

bool MayHaveCodeToPatch() {
  bool found = FindPatchScope() == PatchScope::kSystemToo;
  ForEachLoaded([&](uintptr_t address, uint64_t) {
    const Scope if_possible;
    const Module* module = FindModule(address);
    return found |= module != nullptr && !IsSystemOrExempt(*module);
  });
  return found;
}

// Of the probes that stubs make, one in this many is a sample. It is prime, so that it does not
// keep step with a loop.
constexpr uint64_t kSamplingPeriod = 509;

// A hot copy is made after about as many probes as would have paid for it. Under `racegate debug`
// none is, since it would run past breakpoints.
void Sample(Caller site) {
  constexpr int kNeighbourhoodBits = 10;
  constexpr uint8_t kHotSamples = 4;
  static constinit uint8_t samples[4096];
  static constinit std::optional<bool> is_debugged;
  const uintptr_t instruction = (static_cast<uintptr_t>(site) - 1) & -records::kInstructionBytes;
  const std::lock_guard hold(patching_lock);
  if (++samples[(instruction >> kNeighbourhoodBits) % std::size(samples)] % kHotSamples != 0)
    return;
  if (!is_debugged) is_debugged = SupervisorHas(records::kDebuggingSocket);
  if (!*is_debugged) patched_code->Heat(instruction);
}

__attribute__((constructor)) void PatchAtStart() { PatchLoadedModules(); }

}  // namespace

void PatchLoadedModules() {
  if (!Patches()) return;
  const int saved_errno = errno;
#if defined(__aarch64__)
  __racegate_asm_detect_features();  // Its constructor may not have run yet.
#endif
  if (!IsActive() && MayHaveCodeToPatch()) Activate();
  uint64_t added = 0;
  bool saw_all = true;
  ForEachLoaded([&](uintptr_t address, uint64_t adds) {
    const bool is_first = std::exchange(added, adds) == 0;
    if (adds == modules_seen) return true;
    const Scope thread;
    if (!thread) return saw_all = false, true;
    const std::lock_guard hold(patching_lock);
    if (is_first) patched_code->DropUnloadedModules();
    Module* module = FindModule(address);
    if (module != nullptr) patched_code->AddModule(*thread, *module);
    saw_all &= module != nullptr;  // Or else another thread is still loading it.
    return false;
  });
  if (saw_all) modules_seen = added;
  errno = saved_errno;
}

void PatchModulesIfNew(uintptr_t address) {
  if (!Patches()) return;
  {
    const Scope thread;
    const Module* module = thread ? FindModule(address) : nullptr;
    if (module == nullptr) return;
    const std::lock_guard hold(patching_lock);
    if (patched_code->HasSeen(*module)) return;
  }
  PatchLoadedModules();
}

// See analyzer/records/assembly.h.
RACEGATE_EXPORT void __racegate_assembly_init() {
  const auto marked = static_cast<uintptr_t>(RACEGATE_CALLER());
  const int saved_errno = errno;
  PlanEvenWithoutSupervisor();
  Activate();
  PatchLoadedModules();
  if (const Scope thread; thread) {
    const std::lock_guard hold(patching_lock);
    if (Module* module = FindModule(marked))
      patched_code->RequireAssembly(*thread, *module, marked);
  }
  errno = saved_errno;
}

void ProtectionChanging(records::CodeRange pages, int protection) {
  const bool opens = (protection & PROT_WRITE) != 0 && Patches();
  if (!has_generated_code && !opens) return;
  if (const Scope thread; thread) {
    const std::lock_guard hold(patching_lock);
    if (opens) patched_code->BeforeWriting(pages);
    patched_code->BeforeProtecting(pages, protection);
  }
}

void ProtectionChanged(records::CodeRange pages, int protection) {
  if ((protection & PROT_EXEC) == 0 || !Patches()) return;
  if (const Scope thread; thread && !IsModuleCode(pages.begin, pages.begin + 1)) {
    has_generated_code = true;
    const std::lock_guard hold(patching_lock);
    patched_code->DropUnloadedModules();
    patched_code->AfterProtecting(pages, protection);
  }
}

void ServeStub(Caller site, uintptr_t return_address, uintptr_t address, uint32_t shape) {
  StackContext* stack_context = FindStackContext(this_os_thread);
  const bool is_sample = stack_context != nullptr && stack_context->queue.until_sample == 0;
  if (is_sample) stack_context->queue.until_sample = kSamplingPeriod - 1;
  const Scope thread;
  if (!thread) return;
  if (is_sample) Sample(site);
  GatherAndOpenQueue(
      *thread, {site, static_cast<records::AccessKind>(shape & 1), shape >> 1, return_address},
      address);
}

void RewindFaultToSite([[maybe_unused]] ucontext_t& context) {
#if defined(__aarch64__)
  const Scope thread;
  if (!thread) return;
  const std::lock_guard hold(patching_lock);
  auto& pc = context.uc_mcontext.pc;
  if (const Piece* piece = patched_code->PieceOfStub(pc)) pc = piece->OriginalOf(pc);
#endif
}

Patched PatchCodeAt(records::Root root) {
  if (!Patches()) return Patched::kNo;
  root.address -= root.address % records::kInstructionBytes;
  const std::lock_guard hold(patching_lock);
  return patched_code->PatchFrom(root);
}

CallSite CallSiteOf(uintptr_t check) {
  if (!Patches()) return {check, true};
  const std::lock_guard hold(patching_lock);
  const Piece* piece = patched_code->PieceOfStub(check);
  if (piece == nullptr) return {check, true};
  const records::Patch& patch = *piece->PatchOfStub(check);
  return {piece->SiteOf(patch) + records::kInstructionBytes,
          (patch.flags & records::Patch::kPassesCaller) != 0};
}

}  // namespace racegate::runtime
