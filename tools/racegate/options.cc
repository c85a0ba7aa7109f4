#include "tools/racegate/options.h"

#include <getopt.h>

#include <algorithm>
#include <cmath>

#include "llvm/Support/Format.h"
#include "llvm/Support/raw_ostream.h"
#include "tools/racegate/failure.h"

namespace racegate::command {
namespace {

// getopt's codes for options that have no letter.
constexpr int kVersionCode = 256;
constexpr int kFirstCode = 257;

constexpr double kMostSeconds = 1e9;

int CodeOf(const Syntax& syntax, const Option& option) {
  if (option.letter != 0) return option.letter;
  return kFirstCode + static_cast<int>(&option - syntax.options.data());
}

void PrintHelp(const Syntax& syntax) {
  llvm::outs() << "Usage: racegate " << syntax.name << " [OPTIONS]" << syntax.operands << "\n\n"
               << syntax.about << "\n\nOptions:\n";
  const auto row = [](const std::string& form, const char* help) {
    llvm::outs() << "  " << llvm::left_justify(form, 30) << help << "\n";
  };
  for (const Option& option : syntax.options) {
    std::string form = option.letter != 0 ? std::string{'-', option.letter, ',', ' '} : "";
    form.append("--").append(option.name);
    if (option.value_name != nullptr) form.append(" ").append(option.value_name);
    row(form, option.help);
  }
  row("-h, --help", "show this text");
  row("--version", "show the version");
}

}  // namespace

Option::Setter SetTrue(bool& target) {
  return [&target](const std::string&) {
    target = true;
    return llvm::Error::success();
  };
}

Option::Setter SetText(std::string& target) {
  return [&target](const std::string& value) -> llvm::Error {
    if (!target.empty()) return Failure("can be given only once");
    target = value;
    return llvm::Error::success();
  };
}

Option::Setter AddText(Words& target) {
  return [&target](const std::string& value) {
    target.push_back(value);
    return llvm::Error::success();
  };
}

Option::Setter SetCount(uint32_t& target) {
  return [&target](const std::string& value) -> llvm::Error {
    if (llvm::StringRef(value).getAsInteger(10, target) || target == 0) {
      return Failure("needs a whole number from 1, not '" + value + "'");
    }
    return llvm::Error::success();
  };
}

Option::Setter SetSeconds(std::chrono::milliseconds& target) {
  return [&target](const std::string& value) -> llvm::Error {
    double seconds = 0;
    const bool valid =
        !llvm::StringRef(value).getAsDouble(seconds) && seconds > 0 && seconds <= kMostSeconds;
    if (!valid) return Failure("needs a number of seconds above 0, not '" + value + "'");
    target = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
    return llvm::Error::success();
  };
}

llvm::Expected<std::optional<Words>> ParseOptions(const Syntax& syntax, const Words& arguments) {
  std::string letters = syntax.operands_end_options ? "+:h" : ":h";
  std::vector<option> table = {{"help", no_argument, nullptr, 'h'},
                               {"version", no_argument, nullptr, kVersionCode}};
  for (const Option& entry : syntax.options) {
    const bool valued = entry.value_name != nullptr;
    table.push_back(
        {entry.name, valued ? required_argument : no_argument, nullptr, CodeOf(syntax, entry)});
    if (entry.letter != 0) letters.append(1, entry.letter).append(valued ? ":" : "");
  }
  table.push_back({});

  Words words = {syntax.name};
  Append(words, arguments);
  std::vector<char*> argv = ArgumentVector(words);
  const int argc = static_cast<int>(words.size());
  optind = 0;
  while (true) {
    const int code = getopt_long(argc, argv.data(), letters.c_str(), table.data(), nullptr);
    if (code == -1) return Words(argv.begin() + optind, argv.end() - 1);
    if (code == 'h') PrintHelp(syntax);
    if (code == kVersionCode) llvm::outs() << kVersionLine << "\n";
    if (code == 'h' || code == kVersionCode) return std::nullopt;
    if (code == '?') {
      const bool is_letter = optopt > 0 && optopt < kVersionCode;
      const std::string given =
          is_letter ? std::string{'-', static_cast<char>(optopt)} : argv[optind - 1];
      return Failure("bad option " + given + "; see racegate " + syntax.name + " --help");
    }
    const int wanted = code == ':' ? optopt : code;
    const Option& entry = *std::ranges::find(
        syntax.options, wanted, [&](const Option& each) { return CodeOf(syntax, each); });
    const std::string value = code != ':' && optarg != nullptr ? optarg : "";
    const std::string name = std::string("--") + entry.name;
    if (entry.value_name != nullptr && (value.empty() || value == "--")) {
      return Failure(name + " needs a value: " + entry.value_name);
    }
    if (llvm::Error error = entry.set(value)) {
      return Failure(name + " " + llvm::toString(std::move(error)));
    }
  }
}

}  // namespace racegate::command
