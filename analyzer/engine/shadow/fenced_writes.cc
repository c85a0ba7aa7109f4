#include "analyzer/engine/shadow/fenced_writes.h"

#include <memory>
#include <utility>

#include "analyzer/base/containers.h"

namespace racegate::engine {

namespace {

// Vacant while `published` is null.
struct FencedWrites {
  Epoch fence{};  // The epoch that the fence ended.
  uint64_t bytes = 0;
  uint64_t unread = 0;  // Those of them whose records still have their real epochs.
  std::shared_ptr<const Clock> published;
};

// Two to an attachment, which is as much as is prefetched with the line.
struct FenceGroup : Attachment {
  FencedWrites fences[2];
};
static_assert(sizeof(FenceGroup) <= 128);

// Vacant ones too.
template <typename Visitor>
void ForEachFence(const Attachments& attachments, const Visitor& visit) {
  attachments.ForEach([&](Attachment& attachment) {
    if (attachment.kind != kFencedWritesKind) return;
    for (FencedWrites& writes : static_cast<FenceGroup&>(attachment).fences) visit(writes);
  });
}

void RemoveBytes(FencedWrites& writes, uint64_t mask) {
  writes.unread &= ~mask;
  if ((writes.bytes &= ~mask) == 0) writes = {};
}

bool IsAtomicAfter(Epoch fence, const Stamp& stamp) {
  return IsAtomic(stamp.site) && SlotOf(stamp.epoch) == SlotOf(fence) && stamp.epoch > fence;
}

void DateBackToFence(Line& line, Epoch fence, uint64_t mask) {
  for (;;) {
    Stamp moved{};
    uint64_t bytes = 0;
    line.ForEach([&](const Stamp& stamp, uint64_t& recorded) {
      if (bytes != 0 || !Writes(stamp.site) || !IsAtomicAfter(fence, stamp)) return;
      moved = {fence, stamp.site, stamp.access_context};
      bytes = recorded & mask;
      recorded &= ~mask;
    });
    if (bytes == 0) return;
    line.Add(moved, bytes);
  }
}

}  // namespace

void AddFencedWrite(const LockedLine& locked, Timeline& thread, uint64_t mask) {
  const Epoch fence = thread.FenceEpoch();
  Attachments& attachments = locked.MakeAttachments();
  FencedWrites* own = nullptr;
  FencedWrites* vacant = nullptr;
  ForEachFence(attachments, [&](FencedWrites& writes) {
    if (writes.fence == fence) {
      own = &writes;
    } else if (mask != 0 && SlotOf(writes.fence) == SlotOf(fence)) {
      // A thread's later fence publishes all that its earlier ones did.
      RemoveBytes(writes, mask);
    }
    if (writes.published == nullptr) vacant = &writes;
  });
  if (own == nullptr) {
    if (vacant == nullptr) {
      FenceGroup& group = *base::New<FenceGroup>();
      group.kind = kFencedWritesKind;
      attachments.Add(group);
      vacant = group.fences;
    }
    own = vacant;
    *own = {.fence = fence, .published = thread.ShareFenceClock()};
  }
  own->bytes |= mask;
  own->unread |= mask;
  // The loads that led up to the write, as in a compare-exchange loop, share its fate.
  locked.line->ForEach([&](const Stamp& stamp, uint64_t& recorded) {
    if (!Writes(stamp.site) && IsAtomicAfter(fence, stamp)) recorded &= ~mask;
  });
}

void ReadFencedWrites(const LockedLine& locked, Timeline& thread, uint64_t mask, LoadKind kind) {
  const Attachments* attachments = locked.FindAttachments();
  if (attachments == nullptr) return;
  ForEachFence(*attachments, [&](FencedWrites& writes) {
    if ((writes.bytes & mask) == 0 || SlotOf(writes.fence) == SlotOf(thread.Now())) return;
    thread.AtomicLoad(*writes.published, kind);
    if ((writes.unread & mask) == 0) return;
    DateBackToFence(*locked.line, writes.fence, writes.unread & mask);
    writes.unread &= ~mask;
  });
}

bool FencedWritesAreNews(const Attachments& attachments, const Timeline& thread, uint64_t mask) {
  bool news = false;
  ForEachFence(attachments, [&](const FencedWrites& writes) {
    news |= (writes.bytes & mask) != 0 && !thread.Knowledge().Knows(*writes.published);
  });
  return news;
}

void JoinFencedWrites(const Attachments& attachments, uint64_t mask, Clock& clock) {
  ForEachFence(attachments, [&](const FencedWrites& writes) {
    if ((writes.bytes & mask) != 0) clock.Join(*writes.published);
  });
}

void EndFencedWrites(Attachments& attachments, uint64_t mask) {
  attachments.RemoveIf([&](Attachment& attachment) {
    if (attachment.kind != kFencedWritesKind) return false;
    auto& group = static_cast<FenceGroup&>(attachment);
    bool in_use = false;
    for (FencedWrites& writes : group.fences) {
      RemoveBytes(writes, mask);
      in_use |= writes.bytes != 0;
    }
    if (!in_use) base::Delete(&group);
    return !in_use;
  });
}

}  // namespace racegate::engine
