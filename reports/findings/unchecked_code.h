// Gaps that come from calls into code that is not instrumented: which are exempt, and what is said
// of the others. One finding stands for a library or an object, with an occurrence for each call.

#ifndef RACEGATE_REPORTS_FINDINGS_UNCHECKED_CODE_H_
#define RACEGATE_REPORTS_FINDINGS_UNCHECKED_CODE_H_

#include <string>
#include <vector>

#include "reports/model/model.h"
#include "reports/sources/address_space.h"
#include "reports/sources/record_fields.h"

namespace racegate::reports {

// From a record's records::Tag::kCode.
UncheckedCode ReadUncheckedCode(const Fields& record, AddressSpace& addresses);

// For the frameworks that their files' names do not give away.
bool IsTestFramework(const UncheckedCode& code);

// `occurrence` has its callee.
Finding MakeUncheckedFinding(Occurrence occurrence);

// "libkernels.a(rows.o)", "rows.o", "libkernels.so" or "generated code".
std::string CodeName(const UncheckedCode& code);

// The names that --trust may give for it, the most fitting first.
std::vector<std::string> TrustNames(const UncheckedCode& code);

std::string UncheckedTitle(const Finding& finding);
std::vector<std::string> UncheckedFacts(const Finding& finding);
std::vector<std::string> UncheckedAdvice(const UncheckedCode& code);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_FINDINGS_UNCHECKED_CODE_H_
