// A subcommand's options, from one table that also gives its help.

#ifndef RACEGATE_TOOLS_RACEGATE_OPTIONS_H_
#define RACEGATE_TOOLS_RACEGATE_OPTIONS_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "llvm/Support/Error.h"
#include "tools/racegate/words.h"

namespace racegate::command {

inline constexpr char kVersionLine[] = "racegate 0.1.0";

struct Option {
  using Setter = std::function<llvm::Error(const std::string& value)>;

  const char* name = nullptr;
  const char* value_name = nullptr;  // Null if it takes no value.
  const char* help = nullptr;
  Setter set;
  char letter = 0;
};

Option::Setter SetTrue(bool& target);
Option::Setter SetText(std::string& target);  // Refuses a second value.
Option::Setter AddText(Words& target);
Option::Setter SetCount(uint32_t& target);
Option::Setter SetSeconds(std::chrono::milliseconds& target);

struct Syntax {
  const char* name = nullptr;
  const char* operands = "";
  const char* about = nullptr;
  bool operands_end_options = false;  // As they must when they are a command line.
  std::vector<Option> options;
};

// Returns the operands; or nothing, having answered --help or --version.
llvm::Expected<std::optional<Words>> ParseOptions(const Syntax& syntax, const Words& arguments);

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_OPTIONS_H_
