// Helpers for the unit tests.

#ifndef RACEGATE_REPORTS_TESTING_CHECKS_H_
#define RACEGATE_REPORTS_TESTING_CHECKS_H_

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "gtest/gtest.h"
#include "llvm/Support/Error.h"
#include "reports/model/model.h"
#include "reports/writers/text_writer.h"

namespace racegate::reports {

inline testing::AssertionResult Has(const std::string& text, std::string_view part) {
  if (text.find(part) != std::string::npos)
    return testing::AssertionSuccess() << part << " is in:\n" << text;
  return testing::AssertionFailure() << part << " is not in:\n" << text;
}

inline std::string TextOf(const Report& report) {
  std::string text;
  llvm::raw_string_ostream out(text);
  TextWriter(out, {}).WriteReport(report);
  return text;
}

template <typename T>
std::string ErrorOf(llvm::Expected<T> result) {
  return llvm::toString(result.takeError());
}

// A new folder of the running test's own.
inline std::string NewFolder(const std::string& name = "") {
  const std::string folder = testing::TempDir() + "/" +
                             testing::UnitTest::GetInstance()->current_test_info()->name() + "/" +
                             name;
  std::filesystem::remove_all(folder);
  std::filesystem::create_directories(folder);
  return folder;
}

inline void AppendTo(const std::string& path, std::string_view bytes) {
  std::ofstream(path, std::ios::app | std::ios::binary) << bytes;
}

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_TESTING_CHECKS_H_
