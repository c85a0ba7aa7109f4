#include "tools/racegate/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>

#include "llvm/Support/raw_ostream.h"
#include "reports/text/escape.h"

namespace racegate::command {
namespace {

bool IsCapableTerminal(int descriptor) {
  const char* kind = std::getenv("TERM");
  return isatty(descriptor) == 1 && kind != nullptr && std::string_view(kind) != "dumb";
}

// One write, so that the program's output cannot fall between saving and restoring the cursor.
void WriteAside(const std::string& codes, const char* before = "") {
  llvm::errs() << std::string(before) + "\0337" + codes + "\0338";
  llvm::errs().flush();
}

std::string ClearRow(int row) { return "\033[" + std::to_string(row) + ";1H\033[2K"; }

}  // namespace

bool WantsColor(int descriptor) {
  const char* no_color = std::getenv("NO_COLOR");
  return IsCapableTerminal(descriptor) && (no_color == nullptr || *no_color == '\0');
}

void StatusLine::Show(std::string_view text) {
  winsize size{};
  if (!IsCapableTerminal(STDERR_FILENO) || tcgetpgrp(STDERR_FILENO) != getpgrp() ||
      ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row < 3) {
    return;
  }
  if (row_ != size.ws_row) {
    Hide();
    row_ = size.ws_row;
    // Down and up again: scrolls if the cursor is on the bottom row.
    WriteAside("\033[1;" + std::to_string(row_ - 1) + "r", "\033D\033M");
  }
  if (text == shown_) return;
  shown_ = text;
  // With wrapping off, the terminal cuts the text to its width.
  WriteAside(ClearRow(row_) + "\033[?7l" + reports::Printable(text) + "\033[?7h");
}

void StatusLine::Hide() {
  if (row_ == 0) return;
  WriteAside("\033[r" + ClearRow(row_));
  row_ = 0;
  shown_.clear();
}

}  // namespace racegate::command
