// What racegate does differently on a terminal: colour, and a status line.

#ifndef RACEGATE_TOOLS_RACEGATE_TERMINAL_H_
#define RACEGATE_TOOLS_RACEGATE_TERMINAL_H_

#include <string>
#include <string_view>

namespace racegate::command {

// On a terminal, unless NO_COLOR is set.
bool WantsColor(int descriptor);

// The bottom row of the terminal on standard error, if there is one. The program writes to the same
// terminal at any time, so the row is taken out of the scrolling region.
class StatusLine {
 public:
  StatusLine() = default;
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { Hide(); }

  void Show(std::string_view text);
  void Hide();

 private:
  int row_ = 0;  // 0 while hidden.
  std::string shown_;
};

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_TERMINAL_H_
