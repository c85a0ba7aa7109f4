// What a thread is doing, as reports describe it. All text is copied.

#ifndef RACEGATE_ANALYZER_RUNTIME_API_CONTEXT_H_
#define RACEGATE_ANALYZER_RUNTIME_API_CONTEXT_H_

#include <cstdint>
#include <string_view>

#include "analyzer/runtime/api/caller.h"

namespace racegate::runtime {

// Equal text gives an equal id. The empty text is TextId{0}.
enum class TextId : uint32_t {};
TextId InternText(std::string_view text);
// Valid for good, and followed by a zero byte.
std::string_view TextOf(TextId id);

void NameThread(std::string_view name);

// Labels of this thread's work. The innermost task names the kernel. Removing a label takes the
// innermost that matches; an empty text matches any of its kind.
enum class LabelKind : uint8_t { kTask, kOther };
void AddLabel(LabelKind kind, TextId text);
void RemoveLabel(LabelKind kind, TextId text);
// Labels of every thread's work. A label is there or not: adding it again changes nothing.
void AddProcessLabel(TextId text);
void RemoveProcessLabel(TextId text);

// A fiber has a clock, locks and a call stack of its own, like a thread. It starts after its
// creation. A switch orders the old fiber before the new one if `ordered`.
class Thread;
Thread* CurrentFiber();
Thread* CreateFiber(Caller caller);
void DestroyFiber(Thread* fiber);
void SwitchToFiber(Thread* fiber, bool ordered);
void NameFiber(Thread* fiber, std::string_view name);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_API_CONTEXT_H_
