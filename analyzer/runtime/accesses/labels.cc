// The labels of api/context.h. What is pending is checked under the labels that it was done under.

#include <algorithm>
#include <functional>

#include "analyzer/base/containers.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/context/access_context.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

namespace {

// Labels that are never removed, such as events with no end, must not pile up.
constexpr size_t kMostLabels = 64;

void FlushAndChange(const std::function<void(base::Vector<TextId>&)>& change) {
  const Scope thread;
  if (!thread) return;
  Flush(*thread);
  ChangeProcessLabels(change);
}

}  // namespace

void AddLabel(LabelKind kind, TextId text) {
  const Scope thread;
  if (!thread) return;
  Flush(*thread);
  if (thread->surroundings->labels.size() == kMostLabels)
    thread->surroundings->labels.erase(thread->surroundings->labels.begin());
  thread->surroundings->labels.push_back({kind, text});
  SurroundingsChanged(*thread);
}

void RemoveLabel(LabelKind kind, TextId text) {
  const Scope thread;
  if (!thread) return;
  Flush(*thread);
  base::Vector<Label>& labels = thread->surroundings->labels;
  const auto found = std::find_if(labels.rbegin(), labels.rend(), [&](const Label& label) {
    return label.kind == kind && (text == TextId{} || label.text == text);
  });
  if (found != labels.rend()) labels.erase(std::prev(found.base()));
  SurroundingsChanged(*thread);
}

void AddProcessLabel(TextId text) {
  FlushAndChange([text](base::Vector<TextId>& labels) {
    if (std::ranges::count(labels, text) != 0) return;
    if (labels.size() == kMostLabels) labels.erase(labels.begin());
    labels.push_back(text);
  });
}

void RemoveProcessLabel(TextId text) {
  FlushAndChange([text](base::Vector<TextId>& labels) { std::erase(labels, text); });
}

}  // namespace racegate::runtime
