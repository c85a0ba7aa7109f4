// Keeps the lock graph small in a long run, by summing up each thread's older occurrences.
//
// Two aggregates span the same time even if their threads took turns throughout. So an aggregate
// lists the waits that it met: of two concurrent occurrences, the first to be summed up lists the
// other.

#ifndef RACEGATE_ANALYZER_ENGINE_LOCK_ORDER_AGGREGATES_H_
#define RACEGATE_ANALYZER_ENGINE_LOCK_ORDER_AGGREGATES_H_

#include <cstdint>

#include "analyzer/base/containers.h"
#include "analyzer/engine/lock_order/dependency.h"

namespace racegate::engine {

// A thread's latest occurrence is the one most likely to be concurrent with what is yet to come,
// and the only one that a cycle of two can need.
inline constexpr uint32_t kOccurrencesPerSlot = 8;

// Once it has been called, it must be after every batch, before occurrences are marked as searched.
void Aggregate(base::HashMap<uint64_t, Dependency>& dependencies);

// Whether one of two occurrences is an aggregate, and nothing in the one was concurrent with the
// other.
bool OnlyTookTurns(const Dependency& of_a, const Occurrence& a, const Dependency& of_b,
                   const Occurrence& b);

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_LOCK_ORDER_AGGREGATES_H_
