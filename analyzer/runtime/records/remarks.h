// Records of one sentence or one site, and of misuse. Each is written once for its place. For use
// inside a Scope, with no page locked.

#ifndef RACEGATE_ANALYZER_RUNTIME_RECORDS_REMARKS_H_
#define RACEGATE_ANALYZER_RUNTIME_RECORDS_REMARKS_H_

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/lock_order/lock_graph.h"
#include "analyzer/records/format.h"

namespace racegate::runtime {

// For the types of record that have only kStack, kText and kTest.
void Remark(records::Type type, uint32_t stack, std::string_view text);

struct Event {
  std::string_view what;
  engine::Epoch thread;
  uint32_t stack;
};
// The offending call comes first. Events with no stack are left out.
void ReportMisuse(records::Misuse misuse, const engine::LockUse& lock,
                  std::initializer_list<Event> events);

// For a new record file.
void ForgetRemarks();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_RECORDS_REMARKS_H_
