// Plans the patching of machine code for the checked processes; see analyzer/records/patching.h.

#ifndef RACEGATE_TOOLS_RACEGATE_PATCH_SERVER_H_
#define RACEGATE_TOOLS_RACEGATE_PATCH_SERVER_H_

#include <set>
#include <string>
#include <thread>

#include "analyzer/patching/decoder.h"
#include "analyzer/records/patching.h"
#include "llvm/Support/Error.h"
#include "reports/model/model.h"
#include "tools/racegate/words.h"

namespace racegate::command {

// It has a thread of its own, since a process waits for each answer.
class PatchServer {
 public:
  // The arguments of --check and of --trust.
  PatchServer(Words checked, Words trusted);
  PatchServer(const PatchServer&) = delete;
  PatchServer& operator=(const PatchServer&) = delete;
  ~PatchServer() { Stop(); }

  llvm::Error Start(const std::string& record_folder);

  // Stops, and adds a gap for each --check that named nothing.
  void Finish(reports::Report& report);

  void Answer(int peer);

 private:
  void Stop();
  bool Selects(const reports::UncheckedCode& code, bool is_system);
  std::string PlanGenerated(const records::PatchQuestion& question, const std::string& bytes);
  llvm::Expected<std::string> PlanModule(const records::PatchQuestion& question,
                                         const std::string& path, const std::string& build_id);

  const Words checked_;
  const Words trusted_;
  std::set<std::string> found_;  // Of `checked_`.
  patching::Decoder decoder_;
  int listener_ = -1;
  std::thread thread_;
};

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_PATCH_SERVER_H_
