#include "analyzer/base/debug.h"

#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <string_view>

#include "analyzer/base/containers.h"
#include "analyzer/base/system_call.h"

namespace racegate::base {

namespace {

constinit std::atomic<PathCounter*> first_counter{nullptr};

// Bypasses stdio and the interceptors, since the caller may hold any lock.
template <typename... Arguments>
void PrintLine(const char* format, Arguments... arguments) {
  char text[512];
  std::snprintf(text, sizeof text, format, arguments...);
  SystemCall(SYS_write, STDERR_FILENO, text, std::string_view(text).size());
}

}  // namespace

void FailAssertion(const char* condition, const char* file, int line) {
  PrintLine("racegate: %s:%d: assertion failed: %s\n", file, line, condition);
  __builtin_trap();
}

void PathCounter::List() {
  next_ = first_counter.load();
  while (!first_counter.compare_exchange_weak(next_, this)) {
  }
}

void PathCounter::PrintAll() {
  // Each instance of a template has a counter of its own.
  OrderedMap<std::string_view, uint64_t> totals;
  for (const PathCounter* counter = first_counter; counter != nullptr; counter = counter->next_)
    totals[counter->name_] += counter->count_;
  for (const auto& [name, count] : totals)
    PrintLine("path %12" PRIu64 " %.*s\n", count, static_cast<int>(name.size()), name.data());
}

}  // namespace racegate::base
