// Who has the turn, who could have it, and who waits for what. For use under the scheduler's lock.
//
// One thread runs at a time, and the turn changes hands only at a step. Plain accesses need none:
// if two of them could meet, the clocks report a race in that very run.

#ifndef RACEGATE_ANALYZER_RUNTIME_SCHEDULES_RUN_QUEUE_H_
#define RACEGATE_ANALYZER_RUNTIME_SCHEDULES_RUN_QUEUE_H_

#include <cstdint>

#include "analyzer/base/containers.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/runtime/schedules/participant.h"
#include "analyzer/runtime/threads/step.h"

namespace racegate::runtime {

// In the order of creation.
const base::Vector<Participant*>& Participants();
// Null while no thread can run.
Participant* Running();
// Rises at each decision.
uint64_t Decisions();
// Whether a thread other than the running one could run now, or once time has passed.
bool OthersCouldRun();
// Those that are unseen or loose.
uint32_t ThreadsOnTheirOwn();
// Whether the process has threads that have never met the scheduler.
bool HasUnscheduledThreads();
// Whether anything but another thread can end a wait.
bool HasDeadlines();

// The new one is ready.
Participant& AddParticipant(engine::Epoch thread);
// It stays valid until the caller deletes it.
void RemoveParticipant(Participant& participant);
// In the child of a fork. `survivor` may be null.
void KeepOnly(Participant* survivor);

void SetState(Participant& participant, Participant::State state);
// Ends the wait of one that is blocked.
void Unblock(Participant& participant, Woken outcome);

// Something has happened that a spinning thread may be waiting for. This needs no lock.
void NoteChange();
uint64_t Changes();
// How long all threads have only been waiting for one, in steps.
uint64_t StepsWithoutChange();

// Gives the turn to whoever runs after `current`, which has it. That may be `current` again.
void PassTurn(Participant& current, bool yields);
// As a test begins, so that its schedule does not depend on those before it.
void RenewPatience();
// For when nobody has the turn: gives it to a thread that is ready, or whose deadline has come.
void ResumeIfIdle();
// Has those try again who wait for something that may have been freed unseen.
void RetryWaits();

// Outside the lock, after any of the last three: wakes the thread that has got the turn.
void WakeRunning();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SCHEDULES_RUN_QUEUE_H_
