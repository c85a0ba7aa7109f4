// Answers the checked processes' questions on what may be hidden; see analyzer/records/hiding.h.

#ifndef RACEGATE_TOOLS_RACEGATE_HIDING_SERVER_H_
#define RACEGATE_TOOLS_RACEGATE_HIDING_SERVER_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include "llvm/Support/Error.h"
#include "reports/policy/gate.h"
#include "reports/policy/hiding.h"
#include "reports/sources/symbolizer.h"

namespace racegate::command {

// It has a thread of its own, since a process waits for each answer.
class HidingServer {
 public:
  explicit HidingServer(const reports::Policy& policy) : policy_(policy) {}
  HidingServer(const HidingServer&) = delete;
  HidingServer& operator=(const HidingServer&) = delete;
  ~HidingServer();

  // With `every_statement`, the processes are to take all code for hidden.
  llvm::Error Start(const std::string& record_folder, bool every_statement);

 private:
  void Answer(int peer);
  // For a process that has these suppressions of its own. Null if they cannot be parsed.
  const reports::HidingAdvisor* AdvisorFor(std::string_view suppressions);

  const reports::Policy& policy_;
  std::map<std::string, reports::HidingAdvisor, std::less<>> advisors_;
  const std::unique_ptr<reports::Symbolizer> symbolizer_ = reports::MakeSymbolizer();
  int listener_ = -1;
  std::thread thread_;
};

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_HIDING_SERVER_H_
