// Turns the bytes of one record file, in pieces of any size, into a report.

#ifndef RACEGATE_REPORTS_READERS_PROCESS_DECODER_H_
#define RACEGATE_REPORTS_READERS_PROCESS_DECODER_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "reports/model/model.h"
#include "reports/policy/own_suppressions.h"
#include "reports/readers/covered_code.h"
#include "reports/sources/address_space.h"
#include "reports/sources/record_fields.h"
#include "reports/sources/symbolizer.h"
#include "reports/sources/test_command.h"

namespace racegate::reports {

class ProcessDecoder {
 public:
  explicit ProcessDecoder(Symbolizer& symbolizer) : addresses_(symbolizer) {}

  // Adds the tests that begin to `tests`.
  void Feed(std::string_view bytes, std::vector<std::string>& tests);

  // The failing findings that are new. While the process runs, each waits for one more call, since
  // the other thread of a race may be about to add its part of the bytes.
  std::vector<Finding> TakeNews();

  // Stops decoding. Whole records so far are kept, and the report has a loss with this cause.
  void Abandon(std::string cause);

  int pid() const { return pid_; }
  bool ended() const { return ended_ && pending_.empty(); }

  // The findings are not folded yet.
  Report Finish();

 private:
  void DecodeRecords(std::string_view& bytes, std::vector<std::string>& tests);
  void Decode(records::Type type, const Fields& record, std::vector<std::string>& tests);
  void DecodeFinding(records::Type type, const Fields& record);
  void DecodeUncheckedCall(const Fields& record);
  void DecodeUnsanitized(const Fields& record);
  void DecodeModule(const Fields& record);
  void DecodeEnd(const Fields& record);
  void DropCoveredNotes();
  std::string Name() const;

  AddressSpace addresses_;
  Process process_;
  CoveredCode covered_code_;
  OwnSuppressions suppressions_;
  int pid_ = 0;
  std::string pending_;  // The start of a record.
  bool began_ = false;
  bool ended_ = false;
  records::Ending ending_ = records::Ending::kExit;
  bool damaged_ = false;  // Some record was malformed, and was skipped.
  std::string abandoned_;
  Report report_;
  size_t seen_ = 0;  // How many of its findings there were at the last TakeNews.
  size_t announced_ = 0;
  std::map<std::string, Coverage> coverages_;  // By path: two modules may share a name.
  std::unordered_map<uint64_t, size_t> race_indexes_;
  std::vector<uint64_t> notified_stacks_;
  std::set<std::string> described_code_;
  std::map<std::pair<std::string, std::string>, size_t> edge_counts_;
  Occurrence stopped_threads_;
  ScheduledProcess scheduled_;
};

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_READERS_PROCESS_DECODER_H_
