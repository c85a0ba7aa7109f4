// Stands between the kernel and the program's signal handlers.
//
// A signal that would kill the process first has everything checked. One that arrives inside the
// runtime waits until the thread leaves. A handler runs on a stack context of its own. The program
// still sees only its own dispositions.

#ifndef RACEGATE_ANALYZER_RUNTIME_PROCESS_SIGNALS_H_
#define RACEGATE_ANALYZER_RUNTIME_PROCESS_SIGNALS_H_

#include <ucontext.h>

#include <atomic>
#include <csignal>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"

namespace racegate::runtime {

void InitSignals();

// Set when the program sends a thread SIGABRT. Unlike after abort, it goes on if a handler returns.
extern constinit std::atomic<bool> program_sent_abort;

// Call after the program has changed a signal's disposition.
void WrapDisposition(int signal);
// Rewrites what the kernel said of a signal as what the program set.
void UnwrapDisposition(int signal, struct sigaction& action);

// Released by whoever sets the signal's handler or sends it, and acquired where it arrives.
SyncRef DeliveryOf(int signal);

// A longjmp is about to leave whatever handlers are running.
void LeaveSignalHandlers();

Caller InterruptedAt(const ucontext_t& context);

// Whether the program has a handler for a signal that is no crash.
bool HandlesOutsideSignals();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_PROCESS_SIGNALS_H_
