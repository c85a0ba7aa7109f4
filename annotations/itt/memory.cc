// ITT's calls about memory: accesses, custom allocators, and what is not to be checked.

#include "analyzer/runtime/api/memory.h"

#include <atomic>
#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/process.h"
#include "annotations/itt/interface.h"
#include "annotations/support/scopes.h"

namespace racegate::annotations::itt {
namespace {

using runtime::Address;
using runtime::Caller;
using runtime::Ignored;

constinit std::atomic<bool> detached{false};

// Only the outermost push that hides races matters.
struct Suppression {
  uint32_t depth;
  uint32_t hiding_from;  // That push's depth, or 0.
};
constinit thread_local Suppression suppression{};

bool HidesRaces(unsigned mask) { return (mask & __itt_suppress_threading_errors) != 0; }

void CheckAccess(Caller caller, void* address, size_t size, abi::Access access) {
  runtime::CountNotification();
  runtime::NotifiedAccess(caller, Address(address), size, access);
}

void Pause(Caller caller) {
  runtime::Activate();
  runtime::ReportNote(caller, "the program paused the checking of accesses through ITT");
  runtime::SetPaused(true);
}

void Resume() {
  if (!detached.load()) runtime::SetPaused(false);
}

void Allocated(Caller caller, void** block, size_t size) {
  runtime::Activate();
  if (block != nullptr && *block != nullptr) runtime::BlockAllocated(caller, Address(*block), size);
}

void Freeing(Caller caller, void* block) {
  if (block != nullptr) runtime::BlockFreed(caller, Address(block), /*as_write=*/true);
}

}  // namespace

RACEGATE_EXPORT void __racegate_itt_memory_read(void* address, size_t size) {
  CheckAccess(RACEGATE_CALLER(), address, size, abi::Access::kRead);
}

RACEGATE_EXPORT void __racegate_itt_memory_write(void* address, size_t size) {
  CheckAccess(RACEGATE_CALLER(), address, size, abi::Access::kWrite);
}

RACEGATE_EXPORT void __racegate_itt_memory_update(void* address, size_t size) {
  CheckAccess(RACEGATE_CALLER(), address, size, abi::Access::kWrite);
}

RACEGATE_EXPORT void __racegate_itt_pause() { Pause(RACEGATE_CALLER()); }

RACEGATE_EXPORT void __racegate_itt_resume() { Resume(); }

RACEGATE_EXPORT void __racegate_itt_pause_scoped(__itt_collection_scope scope) {
  if ((scope & __itt_collection_scope_host) != 0) Pause(RACEGATE_CALLER());
}

RACEGATE_EXPORT void __racegate_itt_resume_scoped(__itt_collection_scope scope) {
  if ((scope & __itt_collection_scope_host) != 0) Resume();
}

RACEGATE_EXPORT void __racegate_itt_detach() {
  runtime::Activate();
  runtime::ReportNote(RACEGATE_CALLER(), "the program ended the checking of accesses through ITT");
  detached.store(true);
  runtime::SetPaused(true);
}

RACEGATE_EXPORT void __racegate_itt_thread_ignore() {
  runtime::Activate();
  runtime::ReportNote(RACEGATE_CALLER(),
                      "a thread asked through ITT for its accesses to be ignored");
  BeginIgnoringAccesses();
}

RACEGATE_EXPORT void __racegate_itt_thr_ignore()
    __attribute__((alias("__racegate_itt_thread_ignore")));

RACEGATE_EXPORT void __racegate_itt_suppress_push(unsigned mask) {
  runtime::Activate();
  ++suppression.depth;
  if (suppression.hiding_from != 0 || !HidesRaces(mask)) return;
  suppression.hiding_from = suppression.depth;
  runtime::BeginIgnoreRegion(RACEGATE_CALLER(), Ignored::kAccesses);
}

RACEGATE_EXPORT void __racegate_itt_suppress_pop() {
  if (suppression.depth == 0) return;
  if (suppression.depth-- != suppression.hiding_from) return;
  suppression.hiding_from = 0;
  runtime::EndIgnoreRegion(Ignored::kAccesses);
}

RACEGATE_EXPORT void __racegate_itt_suppress_mark_range(__itt_suppress_mode_t mode, unsigned mask,
                                                        void* address, size_t size) {
  runtime::Activate();
  if (HidesRaces(mask)) runtime::MarkBenign(Address(address), size, mode == __itt_unsuppress_range);
}

RACEGATE_EXPORT void __racegate_itt_suppress_clear_range(__itt_suppress_mode_t mode, unsigned mask,
                                                         void* address, size_t size) {
  if (HidesRaces(mask))
    runtime::UnmarkBenign(Address(address), size, mode == __itt_unsuppress_range);
}

RACEGATE_EXPORT __itt_heap_function __racegate_itt_heap_function_create(const char*, const char*) {
  static char any_heap;
  return &any_heap;
}

RACEGATE_EXPORT void __racegate_itt_heap_allocate_end(__itt_heap_function, void** block,
                                                      size_t size, int) {
  Allocated(RACEGATE_CALLER(), block, size);
}

RACEGATE_EXPORT void __racegate_itt_heap_free_begin(__itt_heap_function, void* block) {
  Freeing(RACEGATE_CALLER(), block);
}

RACEGATE_EXPORT void __racegate_itt_heap_reallocate_begin(__itt_heap_function, void* block, size_t,
                                                          int) {
  Freeing(RACEGATE_CALLER(), block);
}

RACEGATE_EXPORT void __racegate_itt_heap_reallocate_end(__itt_heap_function, void*,
                                                        void** new_block, size_t size, int) {
  Allocated(RACEGATE_CALLER(), new_block, size);
}

RACEGATE_EXPORT void __racegate_itt_heap_internal_access_begin() {
  runtime::Activate();
  runtime::BeginIgnoreRegion(RACEGATE_CALLER(), Ignored::kAccesses);
}

RACEGATE_EXPORT void __racegate_itt_heap_internal_access_end() {
  runtime::EndIgnoreRegion(Ignored::kAccesses);
}

}  // namespace racegate::annotations::itt
