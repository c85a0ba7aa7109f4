// What `racegate debug` adds to `racegate run`, whose options, supervision and report it shares.

#ifndef RACEGATE_TOOLS_RACEGATE_COMPANION_H_
#define RACEGATE_TOOLS_RACEGATE_COMPANION_H_

#include <string>

#include "llvm/Support/Error.h"
#include "reports/policy/gate.h"
#include "reports/writers/text_writer.h"
#include "tools/racegate/installation.h"
#include "tools/racegate/options.h"
#include "tools/racegate/words.h"

namespace racegate::command {

class Companion {
 public:
  virtual ~Companion() = default;

  // Gives run's syntax its own name, text and further options.
  virtual void Amend(Syntax& syntax) = 0;

  // Before the command starts, once for each folder of records.
  virtual llvm::Error Prepare(const std::string& record_folder, Words& command) = 0;

  // Whenever the supervisor wakes. It may keep the terminal for as long as it likes. Returns
  // whether the run may go on.
  virtual bool Attend(const reports::Policy& policy, reports::TextWriter& text) = 0;
};

// `racegate run`. The companion may be null.
llvm::Expected<int> RunWith(Companion* companion, const Installation& installation,
                            const Words& arguments);

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_COMPANION_H_
