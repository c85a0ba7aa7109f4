// Follows one record file, and tells which thread wrote each finding.

#ifndef RACEGATE_REPORTS_READERS_THREAD_NEWS_H_
#define RACEGATE_REPORTS_READERS_THREAD_NEWS_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "reports/model/model.h"
#include "reports/readers/process_decoder.h"
#include "reports/sources/symbolizer.h"

namespace racegate::reports {

// A thread is known by the kernel's id.
class ThreadNews {
 public:
  ThreadNews(std::string path, Symbolizer& symbolizer)
      : path_(std::move(path)), decoder_(symbolizer) {}

  // Reads the whole records that are new.
  void Read();

  std::vector<Finding> TakeFindings(uint64_t thread) {
    return std::exchange(findings_[thread], {});
  }
  // The signal of the fault or the abort with which it is ending the process; or 0.
  int CrashOf(uint64_t thread) const { return thread == crashed_ ? crash_ : 0; }

  uint64_t parent() const { return parent_; }
  bool ended() const { return decoder_.ended(); }

 private:
  void Note(records::Type type, std::string_view bytes);

  std::string path_;
  uint64_t offset_ = 0;
  ProcessDecoder decoder_;
  uint64_t parent_ = 0;
  std::map<uint64_t, std::vector<Finding>> findings_;
  uint64_t crashed_ = 0;
  int crash_ = 0;
};

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_READERS_THREAD_NEWS_H_
