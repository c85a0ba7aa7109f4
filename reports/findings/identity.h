// What tells one race from another: its statements, their callers, its kernel and its object. All
// of it comes from debug information and the run, and is the same in any build and checkout.
// Baselines store these hashes, so any change here needs a new baseline version.

#ifndef RACEGATE_REPORTS_FINDINGS_IDENTITY_H_
#define RACEGATE_REPORTS_FINDINGS_IDENTITY_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "reports/model/model.h"

namespace racegate::reports {

// The user's frames of a stack, innermost first, with recursion left out. It ends where another
// module, such as a scheduler's, called the user's code. Inlining does not change it.
using CallPath = std::vector<const Frame*>;
CallPath PathOf(const Stack& stack);

// The frames out to the second that is in a source file: a shared helper is in a header, or is the
// first of the two. Callers that are this near count by their statements, and the rest by name.
size_t NearLength(const CallPath& path);
uint64_t NearKey(const CallPath& path);

// The statement, those that call it through headers, and the kernel. No schedule changes it.
uint64_t SiteOf(const Access& access);

// All of an access but its own statement: its function, its callers and its kernel.
uint64_t ContextOf(const Access& access, const CallPath& path);

struct Contexts {
  uint64_t earlier;
  uint64_t later;
};

// One for each way in which the two accesses could as well have been reached. If both are in a task
// that a scheduler called, either thread might have run either part.
std::vector<Contexts> ContextsOf(const Race& race);

// Those that the race would have had, were the two threads to trade the tasks that they were given.
std::vector<Contexts> TradedContextsOf(const Race& race);

// A global's name, or the statements that allocated a block, or else only its kind; 0 if unknown.
uint64_t ObjectKey(const Object& object);

// The same, but the blocks that one function allocates are alike.
uint64_t ObjectFamily(const Object& object);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_FINDINGS_IDENTITY_H_
