// A stand-in for the runtime that only writes down what instrumented code tells it. One thread.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_TESTING_RECORDER_H_
#define RACEGATE_ANALYZER_INSTRUMENT_TESTING_RECORDER_H_

#include <cstddef>
#include <cstdint>

namespace recorder {

// Receives one run of bytes, and the return address that names its site.
using AccessHandler = void (*)(uintptr_t site, uintptr_t address, uint64_t size, bool is_write);

// Hands over what the probes still hold. Later accesses go to `handler`, which may be null.
void SetHandler(AccessHandler handler);

// Calls the function. Says whether the trace of that call is `expected`, and prints both if not.
// A trace has a word for each synchronization and each access to `arena`, with offsets into it:
// "read:0+4 begin:8+4:update:seq_cst end:load:relaxed fence:acquire unseen:WHAT test:SUITE.NAME".
// Probed accesses come out in no set order, before the next word of another kind.
bool Traces(const char* name, void (*function)(), const char* expected);

// Calls the function with the middle of `arena` and a buffer of its own, and says whether it
// announces exactly the bytes that it changes and the bytes that change the buffer.
bool HasExactFootprint(const char* name, void (*function)(uint8_t* memory, uint8_t* buffer));

// The number of frames on the shadow stack.
int StackDepth();

// What instrumented code last said that it was about to free.
uintptr_t Freeing();

inline constexpr size_t kArenaSize = 1024;
alignas(64) extern uint8_t arena[kArenaSize];

}  // namespace recorder

#endif  // RACEGATE_ANALYZER_INSTRUMENT_TESTING_RECORDER_H_
