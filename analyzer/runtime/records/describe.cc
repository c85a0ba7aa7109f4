#include "analyzer/runtime/records/describe.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "analyzer/engine/lock_order/dependency.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/records/format.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/context/access_context.h"
#include "analyzer/runtime/context/blocks.h"
#include "analyzer/runtime/context/declarations.h"
#include "analyzer/runtime/context/descriptors.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/threads/registry.h"

namespace racegate::runtime {

using records::ObjectKind;
using records::Tag;

Fields DescribeThread(engine::Epoch epoch) {
  const Identity identity = IdentityOf(epoch);
  Fields fields;
  fields.Number(Tag::kId, identity.number);
  fields.Text(Tag::kName, TextOf(identity.name));
  fields.Stack(identity.creation_stack);
  return fields;
}

Fields DescribeLock(const engine::LockUse& lock) {
  Fields fields;
  fields.Address(lock.address);
  fields.Number(Tag::kId, lock.id);
  fields.Text(Tag::kName, TextOf(TextId{lock.name}));
  fields.Number(Tag::kShared, lock.shared);
  fields.Number(Tag::kAnnotated, lock.annotated);
  fields.Stack(lock.stack);
  if (FindModule(lock.address) == nullptr)
    fields.Nested(Tag::kObject, DescribeObject(lock.address).fields);
  return fields;
}

DescribedObject DescribeObject(uintptr_t address) {
  Fields fields;
  AddressRange whole{0, engine::kAddressLimit};
  const Module* module = FindModule(address);
  if (module != nullptr) {
    WriteModule(*module);
    fields.Number(Tag::kObjectKind, ObjectKind::kGlobal);
    whole = {module->begin, module->end};
  } else if (const std::optional<StackInfo> stack = FindStack(address)) {
    fields.Number(Tag::kObjectKind, ObjectKind::kStack);
    fields.Nested(Tag::kThread, DescribeThread(stack->owner));
    whole = {stack->begin, stack->end};
  } else if (const std::optional<BlockInfo> block = FindBlock(address % engine::kAddressLimit)) {
    fields.Number(Tag::kObjectKind,
                  block->origin == Origin::kHeap ? ObjectKind::kHeap : ObjectKind::kMapping);
    fields.Number(Tag::kAddress, block->address);
    fields.Number(Tag::kSize, block->size);
    fields.Stack(DescribeSite(block->allocation).stack);
    whole = {block->address, block->address + block->size};
  } else if (const std::optional<int> descriptor = DescriptorAt(address)) {
    fields.Number(Tag::kObjectKind, ObjectKind::kDescriptor);
    fields.Number(Tag::kId, *descriptor);
    whole = {address, address + 1};
  }
  AddressRange part = whole;
  if (const std::optional<Buffer> buffer = FindBuffer(address)) {
    Fields described;
    described.Text(Tag::kName, TextOf(buffer->name));
    described.Number(Tag::kAddress, buffer->address);
    described.Number(Tag::kSize, buffer->element_size);
    described.Packed(Tag::kShape, buffer->shape);
    described.Packed(Tag::kStrides, buffer->strides);
    fields.Nested(Tag::kBuffer, described);
    uint64_t size = buffer->element_size;
    for (size_t axis = 0; axis < buffer->shape.size(); ++axis) {
      size = std::max(size, buffer->shape[axis] * buffer->strides[axis]);
    }
    part = {std::max(whole.begin, buffer->address), std::min(whole.end, buffer->address + size)};
  }
  return {std::move(fields), {whole, part}};
}

Fields DescribeState(const Thread& thread) {
  Fields fields;
  fields.Nested(Tag::kThread, DescribeThread(thread.Id()));
  for (const HeldLock& held : thread.held) fields.Nested(Tag::kLock, DescribeLock(held.use));
  const Blocked& blocked = thread.blocked;
  if (blocked.on == Blocked::On::kLock) fields.Nested(Tag::kWanted, DescribeLock(blocked.lock));
  if (blocked.on != Blocked::On::kLock && blocked.on != Blocked::On::kNothing &&
      blocked.endless.operation != records::Operation{}) {
    engine::LockUse awaited{};
    awaited.address = blocked.endless.object;
    fields.Nested(Tag::kAwaited, DescribeLock(awaited));
    fields.Number(Tag::kOperation, blocked.endless.operation);
  }
  if (blocked.on == Blocked::On::kJoin) fields.Nested(Tag::kJoined, DescribeThread(blocked.joined));
  fields.Stack(blocked.on != Blocked::On::kNothing ? blocked.lock.stack : thread.stopped_at);
  fields.Text(Tag::kTest, TextOf(CurrentTest()));
  return fields;
}

}  // namespace racegate::runtime
