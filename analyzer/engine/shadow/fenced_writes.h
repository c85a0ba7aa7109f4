// What relaxed atomic writes publish because a release fence came before them.
//
// Every later relaxed write of the thread carries the fence's clock, however many variables it goes
// to. So those variables get no clock of their own. Their line gets one entry for the fence,
// with a mask of their bytes and a pointer to the one copy of that clock.
//
// Such a write itself comes after the fence, and races with a free like any other access. Once
// another thread has read it, though, it counts as part of what the fence publishes: that is how a
// reference count is dropped before another thread frees it.

#ifndef RACEGATE_ANALYZER_ENGINE_SHADOW_FENCED_WRITES_H_
#define RACEGATE_ANALYZER_ENGINE_SHADOW_FENCED_WRITES_H_

#include <cstdint>

#include "analyzer/engine/clocks/timeline.h"
#include "analyzer/engine/shadow/attachment.h"
#include "analyzer/engine/shadow/shadow.h"

namespace racegate::engine {

// No other attachment may have this kind.
inline constexpr uint8_t kFencedWritesKind = 0xff;

// In each, `mask` has the variable's bytes.

// For a thread that has a release fence, once the write has been recorded. With an empty mask it
// only gives the line an attachment.
void AddFencedWrite(const LockedLine& locked, Timeline& thread, uint64_t mask);

// For any atomic operation that reads the variable.
void ReadFencedWrites(const LockedLine& locked, Timeline& thread, uint64_t mask, LoadKind kind);
// Whether an acquire would add to what the thread knows.
bool FencedWritesAreNews(const Attachments& attachments, const Timeline& thread, uint64_t mask);

// Adds what such an acquire would.
void JoinFencedWrites(const Attachments& attachments, uint64_t mask, Clock& clock);

// For whatever ends the variable's release sequences: a store, or the end of its life.
void EndFencedWrites(Attachments& attachments, uint64_t mask);

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_SHADOW_FENCED_WRITES_H_
