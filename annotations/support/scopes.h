// Scope guards. They run during unwinding only in files that are built with exceptions.

#ifndef RACEGATE_ANNOTATIONS_SUPPORT_SCOPES_H_
#define RACEGATE_ANNOTATIONS_SUPPORT_SCOPES_H_

#include <utility>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/api/memory.h"

namespace racegate::annotations {

template <typename Action>
class AtScopeExit {
 public:
  explicit AtScopeExit(Action action) : action_(std::move(action)) {}
  ~AtScopeExit() { action_(); }
  AtScopeExit(const AtScopeExit&) = delete;
  AtScopeExit& operator=(const AtScopeExit&) = delete;

 private:
  Action action_;
};

inline void BeginIgnoringAccesses() {
  runtime::BeginIgnoring(abi::Access::kRead);
  runtime::BeginIgnoring(abi::Access::kWrite);
}

inline void EndIgnoringAccesses() {
  runtime::EndIgnoring(abi::Access::kWrite);
  runtime::EndIgnoring(abi::Access::kRead);
}

class IgnoredAccesses {
 public:
  IgnoredAccesses() { BeginIgnoringAccesses(); }
  ~IgnoredAccesses() { EndIgnoringAccesses(); }
  IgnoredAccesses(const IgnoredAccesses&) = delete;
  IgnoredAccesses& operator=(const IgnoredAccesses&) = delete;
};

}  // namespace racegate::annotations

#endif  // RACEGATE_ANNOTATIONS_SUPPORT_SCOPES_H_
