#include "analyzer/patching/kept_links.h"

#include <vector>

#include "analyzer/patching/branches.h"

namespace racegate::patching {
namespace {

constexpr size_t kMostFollowed = 1 << 14;

constexpr uint32_t Move(uint32_t to, uint32_t from) { return 0xaa0003e0 | from << 16 | to; }
constexpr uint32_t ReturnBy(uint32_t link) { return 0xd65f0000 | link << 5; }

}  // namespace

void KeptLinks::Examine(const CodeMap& map, uint64_t address) {
  const uint32_t link = Field(map.image().WordAt(address), 0, 5);
  if (!map.Has(address, CodeMap::kHasCaller) || link >= kLinkRegister ||
      map.image().WordAt(address) != Move(link, kLinkRegister)) {
    return;
  }
  std::set<uint64_t> seen;
  std::set<uint64_t> endings;
  for (std::vector<uint64_t> pending = {address + 4}; !pending.empty();) {
    const uint64_t at = pending.back();
    pending.pop_back();
    if (!seen.insert(at).second) continue;
    if (!map.Has(at, CodeMap::kCode) || seen.size() > kMostFollowed) return;
    const uint32_t word = map.image().WordAt(at);
    if (word == ReturnBy(link) || word == Move(kLinkRegister, link)) {
      endings.insert(at);
      continue;
    }
    const Flow flow = FlowOf(word);
    if (flow == Flow::kReturn || flow == Flow::kIndirectJump) return;
    if (IsDirect(flow) && !IsCall(flow)) pending.push_back(TargetOf(word, at));
    if (FallsThrough(flow) || IsCall(flow)) pending.push_back(at + 4);
  }
  beginnings_.insert(address);
  endings_.merge(endings);
}

// The frame lies just below sp, so the hook that drops dead frames pops it.
bool KeptLinks::EmitStub(uint64_t address, uint32_t word, Stubs& stubs) const {
  if (beginnings_.contains(address)) {
    Instruction save;
    save.address = {.base = kStackPointer, .offset = -int32_t{sizeof(uint64_t)}};
    save.request.operation = static_cast<uint32_t>(abi::Access::kWrite);
    stubs.FrameHook(save);
  } else if (endings_.contains(address)) {
    stubs.DeadFramesHook();
  } else {
    return false;
  }
  stubs.Emit(word);
  if (FallsThrough(FlowOf(word))) stubs.Jump(address + 4);
  return true;
}

}  // namespace racegate::patching
