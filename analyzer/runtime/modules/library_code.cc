#include "analyzer/runtime/modules/library_code.h"

#include <algorithm>
#include <atomic>
#include <iterator>

#include "analyzer/base/allocator.h"
#include "analyzer/base/containers.h"
#include "analyzer/runtime/api/libraries.h"

namespace racegate::runtime {

namespace {

// A list that only grows, by one examiner at a time, so that it can be read with no lock.
struct LibraryCode {
  base::Vector<CodeSpan> spans;  // In order, and not empty.
  LibraryCode* next;
  std::atomic<bool> is_loaded{true};
};

constinit std::atomic<LibraryCode*> library_code{nullptr};

}  // namespace

void DeclareLibraryCode(std::span<const CodeSpan> spans) {
  if (spans.empty()) return;
  auto* code = base::New<LibraryCode>(base::Vector<CodeSpan>(spans.begin(), spans.end()),
                                      library_code.load());
  std::ranges::sort(code->spans, {}, &CodeSpan::begin);
  library_code = code;
}

void ForgetLibraryCode(uintptr_t begin, uintptr_t end) {
  for (LibraryCode* code = library_code; code != nullptr; code = code->next) {
    if (code->spans.front().begin < end && begin < code->spans.back().end) code->is_loaded = false;
  }
}

bool IsLibraryCode(Caller caller) {
  const auto address = static_cast<uintptr_t>(caller);
  for (const LibraryCode* code = library_code; code != nullptr; code = code->next) {
    // A return address may be the end of its function, but not the start.
    const auto after = std::ranges::lower_bound(code->spans, address, {}, &CodeSpan::begin);
    if (after != code->spans.begin() && address <= std::prev(after)->end && code->is_loaded)
      return true;
  }
  return false;
}

}  // namespace racegate::runtime
