// The findings that rest on the models of libraries, and are withheld once a model does not fit.

#ifndef RACEGATE_ANALYZER_RUNTIME_RECORDS_WITHHOLDING_H_
#define RACEGATE_ANALYZER_RUNTIME_RECORDS_WITHHOLDING_H_

#include <atomic>

#include "analyzer/records/format.h"

namespace racegate::runtime {

// Set only after the loss has been recorded.
inline constinit std::atomic<bool> has_misfit{false};

inline bool IsWithheld(records::Type type) {
  using enum records::Type;
  return (type == kRace || type == kLockCycle || type == kLockEdge || type == kMisuse) &&
         has_misfit;
}

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_RECORDS_WITHHOLDING_H_
