// The run as a whole.

#ifndef RACEGATE_ANALYZER_RUNTIME_API_PROCESS_H_
#define RACEGATE_ANALYZER_RUNTIME_API_PROCESS_H_

#include <cstdint>
#include <string_view>

#include "analyzer/records/format.h"
#include "analyzer/runtime/api/caller.h"

namespace racegate::runtime {

// The runtime is passive, and only forwards calls, until something activates it.
void Activate();
bool IsActive();

// Activates the runtime, and declares the module that holds `address` instrumented.
void RegisterModule(uintptr_t address, records::Coverage coverage);

// A user's notification arrived: activates the runtime, and makes the run count as checked.
void CountNotification();

bool AllSchedules();
// Whether threads run one at a time, as under --explore.
bool HasScheduler();
// A prebuilt library runs a full fence here. The scheduler then lets no load pass an earlier store.
void NoteUnseenFence();
// The scheduler switches threads at that library's own mutexes and condition variables only if they
// block. For one library.
void KeepTurnInside(uintptr_t address_in_library);

// Each is recorded once for the same text and caller.
void ReportLoss(Caller caller, std::string_view what);
void ReportNote(Caller caller, std::string_view what);
void ReportUnseen(Caller caller, std::string_view what);

void NameGeneratedCode(uintptr_t begin, uint64_t size, std::string_view name,
                       std::string_view source_path);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_API_PROCESS_H_
