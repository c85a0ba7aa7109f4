// Sync objects of a library's model.

#ifndef RACEGATE_ANNOTATIONS_SUPPORT_SIGNAL_H_
#define RACEGATE_ANNOTATIONS_SUPPORT_SIGNAL_H_

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"

namespace racegate::annotations {

inline runtime::SyncRef Modelled(const volatile void* address) {
  return {runtime::Space::kModel, runtime::Address(address)};
}

// An atomic variable that instrumented headers and their prebuilt library both use.
inline runtime::SyncRef Atomic(const volatile void* address) {
  return {runtime::Space::kAtomic, runtime::Address(address)};
}

// A sync object that has no address in the program, and lives as long as this does.
template <runtime::Edge kEdge>
class BasicSignal {
 public:
  BasicSignal() = default;
  ~BasicSignal() { runtime::Forget(Modelled(this)); }
  BasicSignal(const BasicSignal&) = delete;
  BasicSignal& operator=(const BasicSignal&) = delete;

  void Release() const { runtime::Release(Modelled(this), kEdge); }
  void Acquire() const { runtime::Acquire(Modelled(this), kEdge); }
};

using Signal = BasicSignal<runtime::Edge::kSignal>;
using ForkJoinSignal = BasicSignal<runtime::Edge::kForkJoin>;

}  // namespace racegate::annotations

#endif  // RACEGATE_ANNOTATIONS_SUPPORT_SIGNAL_H_
