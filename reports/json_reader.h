// Reads what WriteJson wrote.

#ifndef RACEGATE_REPORTS_JSON_READER_H_
#define RACEGATE_REPORTS_JSON_READER_H_

#include <cstddef>
#include <string_view>

#include "llvm/Support/Error.h"
#include "reports/model.h"

namespace racegate::reports {

inline constexpr size_t kMaxReportBytes = size_t{1} << 30;
inline constexpr int kMaxReportDepth = 32;

// The error for a report from a later release, which is not the same as a damaged one.
inline constexpr std::errc kLaterVersion = std::errc::not_supported;

llvm::Expected<Report> ParseReport(std::string_view json);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_JSON_READER_H_
