// Makes the choices of a schedule, and records them so that it can be shown, shrunk and replayed.
// For use under the scheduler's lock.
//
// A choice is named by its thread, and by its position among that thread's own. So most keep their
// names when a choice of another thread changes, and a schedule can be shrunk by leaving some out.

#ifndef RACEGATE_ANALYZER_RUNTIME_SCHEDULES_CHOICES_H_
#define RACEGATE_ANALYZER_RUNTIME_SCHEDULES_CHOICES_H_

#include <cstdint>
#include <span>

#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/schedules/participant.h"

namespace racegate::runtime {

// Returns false if the process has no schedule.
bool StartChoosing();

void Admit(Participant& participant);

// The thread has come to its next operation, which is now its `step`.
void NoteStep(Participant& participant);

// Who runs after `current`. Usually it goes on, or else it is the next in line.
Participant& ChooseThread(Participant& current, bool yields, std::span<Participant* const> options,
                          Participant& (*next_in_line)(const Participant&));

// Which of `count` outcomes the thread's operation has. The usual one is 0. After any other, call
// Explain.
uint32_t ChooseOutcome(Participant& participant, records::Departure departure, uint32_t count);

// Where a thread is, or was.
struct Whereabouts {
  engine::Epoch thread{};
  uint32_t stack = 0;
  records::Operation operation{};
};

inline Whereabouts WhereaboutsOf(const Participant& participant) {
  return {participant.thread, participant.stack, participant.step.operation};
}

// Adds the other party, and for an atomic its value and the newest, to the latest departure.
void Explain(const Whereabouts& other, uint64_t value = 0, uint64_t newest = 0);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SCHEDULES_CHOICES_H_
