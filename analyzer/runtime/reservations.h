// Mappings and large blocks, which may stay mostly untouched. Making one is a write to all of it,
// but a page gets that record only when it is first used. For use inside a Scope, with no page
// locked.

#ifndef RACEGATE_ANALYZER_RUNTIME_RESERVATIONS_H_
#define RACEGATE_ANALYZER_RUNTIME_RESERVATIONS_H_

#include <cstdint>

#include "analyzer/engine/epoch.h"

namespace racegate::runtime {

// The bytes must have no history.
void Reserve(uintptr_t begin, uintptr_t end, const engine::Stamp& stamp);

// No page gets a record on these bytes later. Call it before their history is erased.
void EndReservations(uintptr_t begin, uintptr_t end);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_RESERVATIONS_H_
