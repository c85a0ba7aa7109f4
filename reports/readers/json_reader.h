// Reads what WriteJson or WritePackedJson wrote.

#ifndef RACEGATE_REPORTS_READERS_JSON_READER_H_
#define RACEGATE_REPORTS_READERS_JSON_READER_H_

#include <cstddef>
#include <string_view>

#include "llvm/Support/Error.h"
#include "reports/model/model.h"

namespace racegate::reports {

inline constexpr size_t kMaxReportBytes = size_t{1} << 30;
inline constexpr size_t kMaxUnpackedBytes = size_t{8} << 30;
inline constexpr int kMaxReportDepth = 32;

// The error for a report from a later release, which is not the same as a damaged one.
inline constexpr std::errc kLaterVersion = std::errc::not_supported;

// A finding that was packed may come in several parts, which a Merger joins.
llvm::Expected<Report> ParseReport(std::string_view json);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_READERS_JSON_READER_H_
