// stdio: the locks that a program takes on a stream, and streams that were opened on channels.
//
// The lock that each call takes by itself orders nothing here. It would let any two printf calls
// hide a race, and no program can tell which of them came first.

#include <stdio_ext.h>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/interceptors/blocking.h"
#include "analyzer/runtime/interceptors/channels.h"
#include "analyzer/runtime/memory/descriptor_lifetime.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/threads/step.h"

namespace racegate::runtime {

namespace {

SyncRef LockOf(const FILE* stream) { return {Space::kModel, Address(stream)}; }

void ClosingStream(Caller caller, const FILE* stream) {
  if (!IsActive()) return;
  ClosingDescriptor(caller, stream->_fileno);
  ClosingChannels(stream->_fileno, stream->_fileno);
}

}  // namespace

RACEGATE_INTERCEPTOR(void, flockfile, FILE* stream) {
  if (events::IsScheduled()) {
    LockInTurn(RACEGATE_CALLER(), LockOf(stream), Mode::kExclusive, kNever,
               [&] { return RACEGATE_REAL(ftrylockfile)(stream) == 0 ? 0 : EBUSY; });
  } else if (RACEGATE_REAL(ftrylockfile)(stream) != 0) {
    WaitBegan(RACEGATE_CALLER(), LockOf(stream), Mode::kExclusive);
    RACEGATE_REAL(flockfile)(stream);
  }
  Locked(RACEGATE_CALLER(), LockOf(stream), Mode::kExclusive, Wait::kBlocking);
}

RACEGATE_INTERCEPTOR(int, ftrylockfile, FILE* stream) {
  const int result = RACEGATE_REAL(ftrylockfile)(stream);
  if (result == 0) Locked(RACEGATE_CALLER(), LockOf(stream), Mode::kExclusive, Wait::kMayGiveUp);
  return result;
}

RACEGATE_INTERCEPTOR(void, funlockfile, FILE* stream) {
  Unlocking(RACEGATE_CALLER(), LockOf(stream));
  RACEGATE_REAL(funlockfile)(stream);
  events::Wake(stream);
}

RACEGATE_INTERCEPTOR(int, fflush, FILE* stream) {
  if (stream != nullptr) UsingDescriptor(RACEGATE_CALLER(), stream->_fileno);
  if (stream != nullptr && __fwritable(stream) != 0) SendingThroughStream(stream);
  return RACEGATE_REAL(fflush)(stream);
}

RACEGATE_INTERCEPTOR(int, fclose, FILE* stream) {
  ClosingStream(RACEGATE_CALLER(), stream);
  return RACEGATE_REAL(fclose)(stream);
}

RACEGATE_INTERCEPTOR(int, pclose, FILE* stream) {
  ClosingStream(RACEGATE_CALLER(), stream);
  return RACEGATE_REAL(pclose)(stream);
}

}  // namespace racegate::runtime
