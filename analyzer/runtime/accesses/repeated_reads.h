// Gives leases to the reads that a thread repeats in short epochs: see engine/shadow/lease.h. For
// use inside a Scope, and outside windows.

#ifndef RACEGATE_ANALYZER_RUNTIME_ACCESSES_REPEATED_READS_H_
#define RACEGATE_ANALYZER_RUNTIME_ACCESSES_REPEATED_READS_H_

#include <cstdint>

#include "analyzer/engine/shadow/lease.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/stamp.h"

namespace racegate::runtime {

class Thread;

// Ready when it is zero bytes. It must never be freed, but it may pass to another thread.
class RepeatedReads {
 public:
  // Returns whether it has taken care of a plain read of these bytes, which lie in one line.
  bool Take(Thread& thread, engine::Site site, const engine::Region& bytes);

 private:
  struct Candidate {
    uintptr_t address;
    engine::Site site;
    uint16_t size;
    uint16_t streak;
  };

  static constexpr uint32_t kCandidates = 64;

  Candidate candidates_[kCandidates];
  engine::Lease leases_[kCandidates];
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_ACCESSES_REPEATED_READS_H_
