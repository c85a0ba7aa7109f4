// The names under which reports show a library's launches.

#ifndef RACEGATE_ANNOTATIONS_SUPPORT_NAMES_H_
#define RACEGATE_ANNOTATIONS_SUPPORT_NAMES_H_

#include <atomic>
#include <string_view>

#include "analyzer/runtime/api/context.h"

namespace racegate::annotations {

class KernelName {
 public:
  constexpr explicit KernelName(std::string_view text) : text_(text) {}

  runtime::TextId Id() {
    if (id_.load() == runtime::TextId{}) id_ = runtime::InternText(text_);
    return id_;
  }

 private:
  std::string_view text_;
  std::atomic<runtime::TextId> id_{};
};

}  // namespace racegate::annotations

#endif  // RACEGATE_ANNOTATIONS_SUPPORT_NAMES_H_
