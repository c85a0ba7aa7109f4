// What the fuzzers do with an input. Each aborts if an invariant breaks.

#ifndef RACEGATE_REPORTS_FUZZ_TARGETS_H_
#define RACEGATE_REPORTS_FUZZ_TARGETS_H_

#include <string_view>

namespace racegate::reports {

// `format` is "records", "json", "supp" or "baseline".
void Exercise(std::string_view format, std::string_view input);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_FUZZ_TARGETS_H_
