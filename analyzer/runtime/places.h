// Call stacks and access sites, by number. Everything here is for use inside a Scope.
//
// A stack is a node in one tree of calls, so it costs one node however deep it is. Instrumented
// callers get theirs from the shadow call stack; others are unwound.

#ifndef RACEGATE_ANALYZER_RUNTIME_PLACES_H_
#define RACEGATE_ANALYZER_RUNTIME_PLACES_H_

#include <cstdint>

#include "analyzer/engine/epoch.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/carrier.h"
#include "analyzer/runtime/modules.h"
#include "analyzer/runtime/strand.h"
#include "analyzer/runtime/workspace.h"

namespace racegate::runtime {

struct StackNode {
  uint32_t caller;  // 0 for the outermost.
  uintptr_t return_address;
  const Module* module;
};

uint32_t PushFrame(uint32_t caller, uintptr_t return_address);
StackNode NodeOf(uint32_t stack);

// The calls that a carrier of a stopped world is in, as far as its shadow call stack tells.
uint32_t CallersOf(Carrier& carrier);

// A stack, with what was done there.
struct Place {
  uint32_t stack;
  records::AccessKind kind;
  uint32_t size;  // 0 if it varies.
};

Place DescribeSite(engine::Site site);

namespace internal {
// Cached for a caller that is not instrumented.
inline constexpr uint32_t kMustUnwind = 0;

uint32_t ShadowStack(Carrier& carrier, Caller caller);
uint32_t ShadowSite(Carrier& carrier, Caller caller, records::AccessKind kind, uint32_t size);
uint32_t UnwoundStackAt(Carrier& carrier, Caller caller);
engine::Site UnwoundSite(Carrier& carrier, Caller caller, records::AccessKind kind, uint32_t size);

inline uint64_t KeyOf(const Carrier& carrier, Caller caller, uint64_t detail) {
  const uint64_t stack = carrier.strand != nullptr ? carrier.strand->top->hash : 0;
  // Relaxed: code that replaces an unloaded module is ordered after its unloading.
  return base::Mix(stack + module_generation.load(std::memory_order_relaxed),
                   static_cast<uintptr_t>(caller) ^ detail << 48);
}
}  // namespace internal

// The stack of the call that entered the runtime, on the carrier's own thread.
inline uint32_t StackAt(Carrier& carrier, Caller caller) {
  const uint32_t stack = carrier.workspace->places.Get(
      internal::KeyOf(carrier, caller, 0), [&] { return internal::ShadowStack(carrier, caller); });
  return stack != internal::kMustUnwind ? stack : internal::UnwoundStackAt(carrier, caller);
}

namespace internal {
__attribute__((always_inline)) inline engine::Site SiteByKey(Carrier& carrier, uint64_t key,
                                                             Caller caller,
                                                             records::AccessKind kind,
                                                             uint32_t size) {
  const uint32_t site =
      carrier.workspace->places.Get(key, [&] { return ShadowSite(carrier, caller, kind, size); });
  return site != kMustUnwind ? engine::Site{site} : UnwoundSite(carrier, caller, kind, size);
}
}  // namespace internal

// A probe's position holds the hash of its stack and site already, which spares a wait for that.
__attribute__((always_inline)) inline engine::Site SiteOfProbe(Carrier& carrier, Caller caller,
                                                               uintptr_t address, uint64_t position,
                                                               uint32_t shape) {
  const uint64_t hash = position - std::rotr(address, static_cast<int>(shape >> 4 & 0xf));
  // Relaxed: as in KeyOf.
  const uint64_t key = std::rotr(hash, 32) + static_cast<uintptr_t>(caller) +
                       (uint64_t{shape} << 40) + module_generation.load(std::memory_order_relaxed);
  return internal::SiteByKey(carrier, key, caller, static_cast<records::AccessKind>(shape & 1),
                             shape >> 8);
}

// `size` is at most abi::kMaxProbeSize.
__attribute__((always_inline)) inline engine::Site SiteAt(Carrier& carrier, Caller caller,
                                                          records::AccessKind kind, uint32_t size) {
  const uint64_t detail = size << 4 | (static_cast<uint32_t>(kind) + 1);
  return internal::SiteByKey(carrier, internal::KeyOf(carrier, caller, detail), caller, kind, size);
}

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_PLACES_H_
