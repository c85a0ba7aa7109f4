#include "analyzer/runtime/describe.h"

#include "analyzer/engine/page_table.h"
#include "analyzer/runtime/declarations.h"
#include "analyzer/runtime/descriptor_lifetime.h"
#include "analyzer/runtime/heap.h"
#include "analyzer/runtime/places.h"
#include "analyzer/runtime/situation.h"
#include "analyzer/runtime/thread_life.h"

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
  DescribedObject object{{}, 0, engine::kAddressLimit};
  Fields& fields = object.fields;
  if (const Module* module = FindModule(address)) {
    WriteModule(*module);
    fields.Number(Tag::kObjectKind, ObjectKind::kGlobal);
  } else if (const std::optional<engine::Epoch> owner = StackOwner(address)) {
    fields.Number(Tag::kObjectKind, ObjectKind::kStack);
    fields.Nested(Tag::kThread, DescribeThread(*owner));
  } else if (const std::optional<BlockInfo> block = FindBlock(address % engine::kAddressLimit)) {
    fields.Number(Tag::kObjectKind,
                  block->origin == Origin::kHeap ? ObjectKind::kHeap : ObjectKind::kMapping);
    fields.Number(Tag::kAddress, block->address);
    fields.Number(Tag::kSize, block->size);
    fields.Stack(block->stack);
    object.begin = block->address;
    object.end = block->address + block->size;
  } else if (const std::optional<int> descriptor = DescriptorAt(address)) {
    fields.Number(Tag::kObjectKind, ObjectKind::kDescriptor);
    fields.Number(Tag::kId, *descriptor);
    object.begin = object.end = address;
  }
  if (const std::optional<Buffer> buffer = FindBuffer(address)) {
    Fields described;
    described.Text(Tag::kName, TextOf(buffer->name));
    described.Number(Tag::kAddress, buffer->address);
    described.Number(Tag::kSize, buffer->element_size);
    described.Packed(Tag::kShape, buffer->shape);
    described.Packed(Tag::kStrides, buffer->strides);
    fields.Nested(Tag::kBuffer, described);
  }
  return object;
}

Fields DescribeState(const Thread& thread) {
  Fields fields;
  fields.Nested(Tag::kThread, DescribeThread(thread.Id()));
  for (const HeldLock& held : thread.held) fields.Nested(Tag::kLock, DescribeLock(held.use));
  const Blocked& blocked = thread.blocked;
  if (blocked.on == Blocked::On::kLock) fields.Nested(Tag::kWanted, DescribeLock(blocked.lock));
  if (blocked.on == Blocked::On::kJoin) fields.Nested(Tag::kJoined, DescribeThread(blocked.joined));
  fields.Stack(blocked.on != Blocked::On::kNothing ? blocked.lock.stack : thread.stopped_at);
  fields.Text(Tag::kTest, TextOf(CurrentTest()));
  return fields;
}

}  // namespace racegate::runtime
