#include "analyzer/runtime/findings/other_objects.h"

#include <algorithm>
#include <optional>

#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/runtime/context/blocks.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/threads/registry.h"

namespace racegate::runtime {

void OtherObjects::Note(engine::ByteSet& bytes) {
  uintptr_t at = 0;
  for (const engine::Region& region : bytes.Regions()) {
    for (at = std::max(at, region.begin); at < region.End();) {
      const uint64_t in_row = region.count > 1 ? (at - region.begin) % region.stride : 0;
      at = in_row < region.size ? NoteObjectAt(at, region.End(), bytes)
                                : at - in_row + region.stride;
    }
  }
}

uintptr_t OtherObjects::NoteObjectAt(uintptr_t address, uintptr_t otherwise,
                                     engine::ByteSet& bytes) {
  using records::ObjectKind;
  if (const Module* module = FindModule(address)) {
    WriteModule(*module);
    Add({ObjectKind::kGlobal, 0});
    global_bytes_.Add(bytes.Within(module->begin, module->end));
    return module->end;
  }
  if (const std::optional<StackInfo> stack = FindStack(address)) {
    Add({ObjectKind::kStack, 0});
    return stack->end;
  }
  const uintptr_t plain = address % engine::kAddressLimit;
  if (const std::optional<BlockInfo> block = FindBlock(plain)) {
    Add({block->origin == Origin::kHeap ? ObjectKind::kHeap : ObjectKind::kMapping,
         DescribeSite(block->allocation).stack});
    return address + (block->address + block->size - plain);
  }
  Add({ObjectKind::kUnknown, 0});
  return otherwise;
}

void OtherObjects::Add(Source source) {
  if (std::ranges::find(sources_, source) == sources_.end()) sources_.push_back(source);
}

bool OtherObjects::DescribeNew(Fields& record) {
  using records::Tag;
  bool any = false;
  for (; described_ < sources_.size(); ++described_) {
    const auto [kind, allocation_stack] = sources_[described_];
    if (kind == records::ObjectKind::kGlobal) continue;
    Fields object;
    object.Number(Tag::kObjectKind, kind);
    object.Stack(allocation_stack);
    record.Nested(Tag::kOtherObject, object);
    any = true;
  }
  if (any) record.Number(Tag::kOtherMemory, sources_[0].kind == records::ObjectKind::kGlobal);
  return any;
}

}  // namespace racegate::runtime
