#include "analyzer/patching/sanitized.h"

#include <string_view>
#include <vector>

#include "analyzer/patching/branches.h"

namespace racegate::patching {
namespace {

// The name of the sanitizer's function that the instruction calls, without its prefix.
std::string_view HookCalledAt(const CodeMap& map, uint64_t address) {
  constexpr std::string_view kPrefix = "__tsan_";
  const uint32_t word = map.image().WordAt(address);
  if (FlowOf(word) != Flow::kCall || !map.Has(address, CodeMap::kCode)) return {};
  const std::string_view name = map.image().ImportCalledAt(TargetOf(word, address));
  return name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : std::string_view();
}

bool IsInFrame(const Instruction& instruction) {
  return instruction.is_scalar &&
         (instruction.address.base == kStackPointer || instruction.address.base == kFramePointer);
}

// An access follows the call that announces it. If several could be meant, all are checked again.
void MarkAnnounced(CodeMap& map, uint64_t call, std::string_view hook) {
  const bool stores = hook.find("write") != std::string_view::npos || hook == "vptr_update";
  if (!stores && hook.find("read") == std::string_view::npos) return;
  std::vector<uint64_t> candidates;
  for (uint64_t at = call + 4; FlowOf(map.image().WordAt(at)) == Flow::kOnward; at += 4) {
    const Instruction& instruction = map.At(at);
    if (instruction.is_scalar && !IsInFrame(instruction) && instruction.Stores() == stores)
      candidates.push_back(at);
  }
  if (candidates.size() > 1 && !hook.ends_with("_range")) return;
  for (const uint64_t at : candidates) map.Set(at, CodeMap::kAnnounced);
}

}  // namespace

void MarkSanitized(CodeMap& map) {
  if (!map.image().is_sanitized) return;
  for (const Function& function : map.image().functions) {
    const auto [begin, end] = function.range;
    if (!map.Has(begin, CodeMap::kCode)) continue;
    bool is_sanitized = false;
    for (uint64_t at = begin; at < end; at += 4) {
      const std::string_view hook = HookCalledAt(map, at);
      if (!hook.empty()) MarkAnnounced(map, at, hook);
      is_sanitized |= !hook.empty();
    }
    for (uint64_t at = begin; is_sanitized && at < end; at += 4) {
      const uint32_t word = map.image().WordAt(at);
      // The linker has wrapped its calls, but not those of outline atomics.
      const bool is_call =
          IsDirect(FlowOf(word)) && !map.image().OutlineAtomicAt(TargetOf(word, at));
      // From a stub, `blr x30` would return to where no unwinder knows the way.
      const bool must_stay = IsCall(FlowOf(word)) && map.At(at).Uses(kLinkRegister);
      map.Set(at, CodeMap::kHasFrame);
      map.Clear(at, CodeMap::kCompiled);
      if (is_call || must_stay || IsInFrame(map.At(at))) map.Set(at, CodeMap::kAnnounced);
    }
  }
}

}  // namespace racegate::patching
