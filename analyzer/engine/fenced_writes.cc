#include "analyzer/engine/fenced_writes.h"

#include <memory>
#include <utility>

#include "analyzer/base/containers.h"

namespace racegate::engine {

namespace {

struct FencedWrites : Attachment {
  Epoch fence;  // The epoch that the fence ended.
  std::shared_ptr<const Clock> published;
  uint64_t bytes = 0;
  uint64_t unread = 0;  // Those of them whose records still have their real epochs.
};

FencedWrites* AsFencedWrites(Attachment& attachment) {
  return attachment.kind == kFencedWritesKind ? static_cast<FencedWrites*>(&attachment) : nullptr;
}

// Returns true if it has deleted the attachment, which had no other bytes.
bool RemoveBytes(FencedWrites& writes, uint64_t mask) {
  writes.unread &= ~mask;
  if ((writes.bytes &= ~mask) != 0) return false;
  base::Delete(&writes);
  return true;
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
      moved = {fence, stamp.site, stamp.situation};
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
  attachments.RemoveIf([&](Attachment& attachment) {
    FencedWrites* writes = AsFencedWrites(attachment);
    if (writes == nullptr || SlotOf(writes->fence) != SlotOf(fence)) return false;
    if (writes->fence == fence) own = writes;
    // A thread's later fence publishes all that its earlier ones did.
    return writes != own && mask != 0 && RemoveBytes(*writes, mask);
  });
  if (own == nullptr) {
    own = base::New<FencedWrites>();
    own->kind = kFencedWritesKind;
    own->fence = fence;
    own->published = thread.ShareFenceClock();
    attachments.Add(*own);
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
  attachments->ForEach([&](Attachment& attachment) {
    FencedWrites* writes = AsFencedWrites(attachment);
    if (writes == nullptr || (writes->bytes & mask) == 0 ||
        SlotOf(writes->fence) == SlotOf(thread.Now())) {
      return;
    }
    thread.AtomicLoad(*writes->published, kind);
    if ((writes->unread & mask) == 0) return;
    DateBackToFence(*locked.line, writes->fence, writes->unread & mask);
    writes->unread &= ~mask;
  });
}

bool FencedWritesAreNews(const Attachments& attachments, const Timeline& thread, uint64_t mask) {
  bool news = false;
  attachments.ForEach([&](Attachment& attachment) {
    const FencedWrites* writes = AsFencedWrites(attachment);
    news |= writes != nullptr && (writes->bytes & mask) != 0 &&
            !thread.Knowledge().Knows(*writes->published);
  });
  return news;
}

void EndFencedWrites(Attachments& attachments, uint64_t mask) {
  attachments.RemoveIf([&](Attachment& attachment) {
    FencedWrites* writes = AsFencedWrites(attachment);
    return writes != nullptr && RemoveBytes(*writes, mask);
  });
}

}  // namespace racegate::engine
