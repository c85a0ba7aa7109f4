// Closing a descriptor races with its uses, since a late one reaches whatever file has that number
// next. Each number has a byte of the runtime's, which a use reads and a close writes. Only calls
// by instrumented code count.

#ifndef RACEGATE_ANALYZER_RUNTIME_MEMORY_DESCRIPTOR_LIFETIME_H_
#define RACEGATE_ANALYZER_RUNTIME_MEMORY_DESCRIPTOR_LIFETIME_H_

#include <cstdint>

#include "analyzer/runtime/api/caller.h"

namespace racegate::runtime {

// These enter the runtime themselves, and take any number.

void UsingDescriptor(Caller caller, int number);
// Before the real call. A range closes only those that are open.
void ClosingDescriptor(Caller caller, int number);
void ClosingDescriptorRange(Caller caller, unsigned first, unsigned last);
// After the real call. Returns the number. One that opens unseen is noticed at its first use.
int OpenedDescriptor(Caller caller, int number);

// While a wrapper holds one, the descriptors that its thread opens are its caller's.
class OpeningFor {
 public:
  explicit OpeningFor(Caller caller);
  ~OpeningFor();
  OpeningFor(const OpeningFor&) = delete;
  OpeningFor& operator=(const OpeningFor&) = delete;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MEMORY_DESCRIPTOR_LIFETIME_H_
