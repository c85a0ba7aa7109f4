// Learns from `racegate run` whose races a suppression or a baseline may hide.

#ifndef RACEGATE_ANALYZER_RUNTIME_STACKS_HIDING_H_
#define RACEGATE_ANALYZER_RUNTIME_STACKS_HIDING_H_

#include <cstdint>
#include <string_view>

#include "analyzer/runtime/modules/modules.h"

namespace racegate::runtime {

// Set at start-up only.
extern constinit bool races_may_be_hidden;

// The supervisor's folder of records, whose path must last for good.
void InitHiding(const char* folder);
// The text of all the suppressions that this process has by itself. For use at start-up.
void HideByOwnSuppressions(std::string_view text);

// Returns records::Hiding bits. The first call for an instruction waits for the supervisor. For use
// inside a Scope.
uint8_t HidingAt(const Module* module, uintptr_t return_address);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_STACKS_HIDING_H_
