// Tells when a thread spins: it goes round a loop that only another thread can end.

#ifndef RACEGATE_ANALYZER_RUNTIME_SCHEDULES_SPINNING_H_
#define RACEGATE_ANALYZER_RUNTIME_SCHEDULES_SPINNING_H_

#include <ucontext.h>

#include <cstdint>

#include "analyzer/runtime/threads/step.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// One thread's steps since anything last changed.
class Spinning {
 public:
  // Returns whether the thread should give way at this step. `changes` counts those of all threads.
  bool NoteStep(const Step& step, uint64_t changes);
  // Such a thread is left to run until it next gives way.
  bool IsSpinning() const { return repeats_ >= kFirstYield; }

  // For its own thread, inside a Scope, at each step while all threads seem to spin. Returns false
  // if it has written anything since the last call.
  bool NoteState(Thread& thread, const Step& step);
  // Whether it keeps coming back to the same registers and stack, with nothing written between.
  bool IsAtFixedPoint() const { return same_states_ >= 64; }

 private:
  static constexpr uint64_t kFirstYield = 8;

  uint64_t changes_ = 0;
  uint64_t repeats_ = 0;
  uint64_t steps_[16] = {};  // Hashes.
  uint64_t states_[16] = {};
  uint32_t same_states_ = 0;
};

// The same question for code that makes no step, from samples of its registers.
class SpinSamples {
 public:
  // Returns whether the last few samples were all alike.
  bool Add(const ucontext_t& context);
  // Whether most have been beside an instruction that only a spin loop has, or none has come.
  bool SuggestSpinning() const { return 2 * beside_pause_ >= count_; }

 private:
  uint64_t hash_ = 0;
  uint32_t alike_ = 0;
  uint32_t count_ = 0;
  uint32_t beside_pause_ = 0;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SCHEDULES_SPINNING_H_
