// An allocator that the interceptors of malloc cannot stand in front of, or cannot treat as libc's:
// one in the executable, an instrumented one, one with no malloc_usable_size, or the program's own
// operator new. Its functions are redirected, and it gets each call at once and unchanged.
//
// No allocator's locks order the program. One that is not instrumented runs muted. An instrumented
// one is checked, but what a thread acquires inside it counts only inside it.

#ifndef RACEGATE_ANALYZER_RUNTIME_MEMORY_OWN_ALLOCATOR_H_
#define RACEGATE_ANALYZER_RUNTIME_MEMORY_OWN_ALLOCATOR_H_

#include "analyzer/runtime/api/caller.h"

namespace racegate::runtime {

// Call it once, outside a Scope, when the runtime has become active.
void RedirectOwnAllocator();

// Whether there is none such, so that operator new and the like may go straight to the next malloc.
bool AllocatorIsUsual();

// Whether an allocator that is not instrumented makes this call, as far as can be told.
bool IsAllocatorsCall(Caller caller);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MEMORY_OWN_ALLOCATOR_H_
