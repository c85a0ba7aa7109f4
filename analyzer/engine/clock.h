// What a thread or a sync object knows, in two orders at once: with every edge, and with only the
// real ones, which leaves out those that an annotation merely claims.

#ifndef RACEGATE_ANALYZER_ENGINE_CLOCK_H_
#define RACEGATE_ANALYZER_ENGINE_CLOCK_H_

#include "analyzer/base/containers.h"
#include "analyzer/engine/epoch.h"
#include "analyzer/engine/vector_clock.h"

namespace racegate::engine {

class Clock {
 public:
  Clock() = default;
  Clock(const Clock& other) { *this = other; }
  Clock& operator=(const Clock& other) {
    if (this == &other) return *this;
    all_ = other.all_;
    if (other.real_ == nullptr) [[likely]] {
      real_.reset();
    } else {
      Split() = *other.real_;
    }
    return *this;
  }

  const VectorClock& All() const { return all_; }
  const VectorClock& Real() const { return real_ != nullptr ? *real_ : all_; }

  bool Knows(const Clock& other) const {
    return all_.Knows(other.all_) && (real_ == nullptr || real_->Knows(other.Real()));
  }

  void Set(Slot slot, Time time) {
    all_.Set(slot, time);
    if (real_ != nullptr) real_->Set(slot, time);
  }

  void Join(const Clock& other) {
    if (real_ != nullptr || other.real_ != nullptr) [[unlikely]]
      Split().Join(other.Real());
    all_.Join(other.all_);
  }

  void JoinClaimed(const Clock& other) {
    Split();
    all_.Join(other.all_);
  }

  void Clear() {
    all_.Clear();
    real_.reset();
  }

 private:
  VectorClock& Split() {
    if (real_ == nullptr) real_ = base::MakeOwned<VectorClock>(all_);
    return *real_;
  }

  VectorClock all_;
  base::Owned<VectorClock> real_;  // Null while it would equal `all_`.
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_CLOCK_H_
