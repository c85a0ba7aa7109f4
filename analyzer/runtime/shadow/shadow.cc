
#include "analyzer/runtime/shadow/shadow.h"

#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/records/remarks.h"

namespace racegate::runtime {

constinit engine::Shadow shadow;

void ReportUncheckable(uint32_t stack, uintptr_t address) {
  // An address that is negative, or all but null, is about to fault.
  if (address < engine::kPageBytes * 4 || address >> 57 != 0) return;
  Remark(records::Type::kLoss, stack,
         "an access lies beyond the 48-bit address space, which is all that racegate checks");
}

}  // namespace racegate::runtime
