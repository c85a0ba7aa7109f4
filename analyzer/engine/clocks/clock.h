// What a thread or a sync object knows. Usually that is one vector clock. It takes more once an
// annotation has merely claimed an edge, or a store barrier has ordered writes and no reads.

#ifndef RACEGATE_ANALYZER_ENGINE_CLOCKS_CLOCK_H_
#define RACEGATE_ANALYZER_ENGINE_CLOCKS_CLOCK_H_

#include "analyzer/base/containers.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/clocks/vector_clock.h"

namespace racegate::engine {

class Clock {
 public:
  Clock() = default;
  Clock(const Clock& other) { *this = other; }
  Clock& operator=(const Clock& other) {
    if (this == &other) return *this;
    all_ = other.all_;
    if (other.split_ == nullptr) [[likely]] {
      split_.reset();
    } else {
      MakeSplit() = *other.split_;
    }
    return *this;
  }

  // With every edge that orders all accesses, and with only those that are not merely claimed.
  const VectorClock& All() const { return all_; }
  const VectorClock& Real() const { return split_ != nullptr ? split_->real : all_; }

  // Whether a store barrier orders the writes of this epoch, which Real() may not know.
  bool KnowsWrites(Epoch epoch) const { return split_ != nullptr && split_->writes.Knows(epoch); }

  bool Knows(const Clock& other) const {
    return all_.Knows(other.all_) && (split_ == nullptr || split_->real.Knows(other.Real())) &&
           (other.split_ == nullptr ||
            (split_ != nullptr && split_->writes.Knows(other.split_->writes)));
  }

  void Set(Slot slot, Time time) {
    all_.Set(slot, time);
    if (split_ != nullptr) split_->real.Set(slot, time);
  }
  void SetWrites(Slot slot, Time time) { MakeSplit().writes.Set(slot, time); }

  void Join(const Clock& other) {
    if (split_ != nullptr || other.split_ != nullptr) [[unlikely]] {
      MakeSplit().real.Join(other.Real());
      if (other.split_ != nullptr) split_->writes.Join(other.split_->writes);
    }
    all_.Join(other.all_);
  }

  void JoinClaimed(const Clock& other) {
    MakeSplit();
    all_.Join(other.all_);
  }

  void Clear() {
    all_.Clear();
    split_.reset();
  }

 private:
  struct Split {
    VectorClock real;
    VectorClock writes;
  };

  Split& MakeSplit() {
    if (split_ == nullptr) split_ = base::MakeOwned<Split>(all_, VectorClock());
    return *split_;
  }

  VectorClock all_;
  base::Owned<Split> split_;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_CLOCKS_CLOCK_H_
