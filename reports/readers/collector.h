// Follows a folder of record files while processes write them.

#ifndef RACEGATE_REPORTS_READERS_COLLECTOR_H_
#define RACEGATE_REPORTS_READERS_COLLECTOR_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "reports/model/model.h"

namespace racegate::reports {

class Symbolizer;

struct Progress {
  uint64_t processes = 0;
  uint64_t tests = 0;
  std::string latest_test;
};

// Nothing here fails: what cannot be read becomes a loss, and so denies a clean verdict. No binary
// is opened until a finding needs its symbols.
class Collector {
 public:
  explicit Collector(std::string folder);
  Collector(std::string folder, std::shared_ptr<Symbolizer> symbolizer);
  ~Collector();

  // Reads what was appended since the last call. A running process's findings come one call later,
  // and a fingerprint may come again; TextWriter shows it once. Gaps and notes come only from
  // Finish().
  std::vector<Finding> Poll();

  const Progress& progress() const;

  // The processes whose files had no end record at the last Poll(): running, or lost.
  std::vector<int> UnfinishedProcesses() const;

  // Reads the rest and folds it. Call it once, when the processes have ended.
  Report Finish();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_READERS_COLLECTOR_H_
