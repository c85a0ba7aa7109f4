// A finding's name: the source statements that it is about, in no order. It holds no address,
// thread, line number, access kind or checkout path. Baselines store it, so any change here needs
// a new baseline version. A race is named as a pair, and causes.h then names its group.

#ifndef RACEGATE_REPORTS_FINDINGS_FINGERPRINT_H_
#define RACEGATE_REPORTS_FINDINGS_FINGERPRINT_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "reports/model/model.h"

namespace racegate::reports {

inline constexpr size_t kFingerprintDigits = 16;

std::string FingerprintText(uint64_t hash);

// Needs freshly symbolized frames, except for a loss with no stack and a cycle across tests.
Finding MakeFinding(Kind kind, Occurrence occurrence, std::string text = "");

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_FINDINGS_FINGERPRINT_H_
