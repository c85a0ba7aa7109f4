// What dlopen makes of a name depends on which module calls it, and an interceptor hides that.

#ifndef RACEGATE_ANALYZER_RUNTIME_MODULES_LIBRARY_SEARCH_H_
#define RACEGATE_ANALYZER_RUNTIME_MODULES_LIBRARY_SEARCH_H_

#include <optional>

#include "analyzer/base/containers.h"
#include "analyzer/runtime/api/caller.h"

namespace racegate::runtime {

// Both are for use outside a Scope.

// Whether the name may mean another file to the runtime than to the module that gave it.
bool DependsOnCaller(const char* name);

// A name that means to the runtime what this one means to the caller, if no library that is loaded
// answers to it. Nothing if that cannot be told.
std::optional<base::String> AsSeenBy(Caller caller, const char* name);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MODULES_LIBRARY_SEARCH_H_
