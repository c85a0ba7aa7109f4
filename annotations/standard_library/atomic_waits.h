// atomic::wait in libstdc++ 16 and later, on which its latch, barrier and semaphores are built.

#ifndef RACEGATE_ANNOTATIONS_STANDARD_LIBRARY_ATOMIC_WAITS_H_
#define RACEGATE_ANNOTATIONS_STANDARD_LIBRARY_ATOMIC_WAITS_H_

#include <string_view>

#include "annotations/support/stand_in.h"

namespace racegate::annotations {

// Null unless the symbol is one of the library's functions that wait or notify.
StandIn* FindAtomicWait(std::string_view symbol);

// Whether it is such a function by its name, of a form that the model does not know.
bool IsUnknownAtomicWait(std::string_view symbol);

}  // namespace racegate::annotations

#endif  // RACEGATE_ANNOTATIONS_STANDARD_LIBRARY_ATOMIC_WAITS_H_
