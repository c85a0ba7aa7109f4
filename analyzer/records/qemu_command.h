// The command line of QEMU's user-mode emulators: `qemu-aarch64 OPTION... PROGRAM ARGUMENT...`.

#ifndef RACEGATE_ANALYZER_RECORDS_QEMU_COMMAND_H_
#define RACEGATE_ANALYZER_RECORDS_QEMU_COMMAND_H_

#include <algorithm>
#include <string_view>

#include "analyzer/records/libraries.h"

namespace racegate::records {

inline bool IsQemu(std::string_view path) {
  const std::string_view name = FileNameOf(path);
  return name.starts_with("qemu-aarch64") || name.starts_with("qemu-x86_64");
}

// Calls visit(name, value) for each option that has a value, among the words after QEMU's own name.
// Returns the word at which the options end, which is `--` or the program.
template <typename Iterator, typename Visitor>
Iterator ForEachQemuOption(Iterator word, Iterator end, const Visitor& visit) {
  constexpr std::string_view kFlags[] = {"strace", "singlestep", "one-insn-per-tb", "perfmap",
                                         "jitdump"};
  for (; word != end; ++word) {
    std::string_view option = *word;
    if (!option.starts_with('-') || option == "--") break;
    option.remove_prefix(option.starts_with("--") ? 2 : 1);
    if (std::ranges::count(kFlags, option) == 0 && word + 1 != end)
      visit(option, std::string_view(*++word));
  }
  return word;
}

}  // namespace racegate::records

#endif  // RACEGATE_ANALYZER_RECORDS_QEMU_COMMAND_H_
