// Turns one process's kCoveredCode records into lines and functions.

#ifndef RACEGATE_REPORTS_READERS_COVERED_CODE_H_
#define RACEGATE_REPORTS_READERS_COVERED_CODE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "reports/model/parallel_coverage.h"
#include "reports/sources/address_space.h"
#include "reports/sources/record_fields.h"

namespace racegate::reports {

class CoveredCode {
 public:
  void Read(const Fields& record, AddressSpace& addresses);
  ParallelCoverage Result() const;

 private:
  struct Execution {
    uint64_t slot, time;
    uint64_t tree, outermost_window, launch, window;
    std::map<uint64_t, uint64_t> fork_join;
  };

  struct Witness {
    std::shared_ptr<const Execution> execution;
    bool in_window;

    bool operator==(const Witness&) const = default;
  };

  // Who ran a line or a function, until two of them are parallel.
  struct Evidence {
    void Add(bool is_parallel, std::span<const Witness> more);

    bool parallel = false;
    std::vector<Witness> witnesses;
  };

  struct Function {
    std::string module;
    Evidence evidence;
    std::map<uint64_t, const Evidence*> lines;
  };

  // The templates' instances and the lambdas on one line share it.
  struct File {
    std::map<uint64_t, Evidence> lines;
    std::map<std::string, Function> functions;
  };

  static bool AreParallel(const Witness& a, const Witness& b);
  bool ReadExecution(std::span<const uint64_t> numbers);
  bool ReadSpots(const std::string& kernel, std::span<const uint64_t> numbers,
                 AddressSpace& addresses);
  void Credit(const std::string& kernel, const Frame& frame, bool is_parallel,
              std::span<const Witness> witnesses);

  std::unordered_map<uint64_t, std::shared_ptr<const Execution>> executions_;
  std::map<std::string, std::map<std::string, File>> kernels_;
};

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_READERS_COVERED_CODE_H_
