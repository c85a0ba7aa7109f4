// Reads the files that people edit, however their editors saved them.

#ifndef RACEGATE_REPORTS_TEXT_TEXT_FILE_H_
#define RACEGATE_REPORTS_TEXT_TEXT_FILE_H_

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace racegate::reports {

inline constexpr size_t kMaxTextFileBytes = size_t{64} << 20;
inline constexpr size_t kMaxLineBytes = size_t{64} << 10;

// An error whose message is safe to print.
llvm::Error Failure(const std::string& message);

// Reads a file or a pipe, and stops as soon as it is past `most_bytes`.
llvm::Expected<std::string> ReadFile(const std::string& path, size_t most_bytes);

// Calls `parse` on each line, trimmed, that is neither blank nor a comment. `parse` returns what is
// wrong with the line, or nothing.
llvm::Error ForEachLine(std::string_view bytes, const std::string& file,
                        llvm::function_ref<std::string(llvm::StringRef)> parse);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_TEXT_TEXT_FILE_H_
