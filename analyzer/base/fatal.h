// The end of checking, at a limit that the analyzer cannot go past.

#ifndef RACEGATE_ANALYZER_BASE_FATAL_H_
#define RACEGATE_ANALYZER_BASE_FATAL_H_

namespace racegate::base {

// The handler must not return. Without one, Fatal aborts.
void SetFatalHandler(void (*handler)(const char* why));
[[noreturn]] void Fatal(const char* why);

}  // namespace racegate::base

#endif  // RACEGATE_ANALYZER_BASE_FATAL_H_
