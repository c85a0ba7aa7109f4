#include "analyzer/base/fatal.h"

#include <cstdlib>

namespace racegate::base {

namespace {

constinit void (*fatal_handler)(const char*) = nullptr;

}  // namespace

void SetFatalHandler(void (*handler)(const char* why)) { fatal_handler = handler; }

void Fatal(const char* why) {
  if (fatal_handler != nullptr) fatal_handler(why);
  std::abort();
}

}  // namespace racegate::base
