// What the parts of libc++'s model share.

#ifndef RACEGATE_ANNOTATIONS_STANDARD_LIBRARY_LIBCXX_H_
#define RACEGATE_ANNOTATIONS_STANDARD_LIBRARY_LIBCXX_H_

#include "analyzer/runtime/api/memory.h"
#include "annotations/support/interpose.h"
#include "annotations/support/scopes.h"

// These symbols have no version, so they also stand in for a copy inside any other library.
#define RACEGATE_INTERPOSE_LIBCXX(symbol, result, function, parameters) \
  RACEGATE_INTERPOSE("", symbol, result, function, parameters)

namespace racegate::annotations {

// A mutex inside the call would order what the construct does not, such as one reader after
// another.
template <typename Call>
auto WithoutEdges(const Call& call) {
  runtime::BeginIgnoringSync();
  const AtScopeExit end(runtime::EndIgnoringSync);
  return call();
}

}  // namespace racegate::annotations

#endif  // RACEGATE_ANNOTATIONS_STANDARD_LIBRARY_LIBCXX_H_
