#include "analyzer/runtime/situation.h"

#include <algorithm>
#include <cstring>

#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/intern_table.h"
#include "analyzer/runtime/thread_life.h"
#include "analyzer/runtime/windows.h"
#include "analyzer/runtime/workspace.h"

namespace racegate::runtime {

constinit std::atomic<uint32_t> internal::situation_version{1};

namespace {

// Labels that are never removed, such as events with no end, must not pile up.
constexpr size_t kMostLabels = 64;
constexpr int kSharedBit = 63;
constexpr int kAnnotatedBit = 62;

constinit InternTable texts;
constinit InternTable situations;
constinit std::atomic<TextId> current_test{};
constinit base::SpinLock process_labels_lock;
constinit base::Lazy<base::Vector<TextId>> process_labels;

uint64_t Pair(auto high, auto low) {
  return uint64_t{static_cast<uint32_t>(high)} << 32 | static_cast<uint32_t>(low);
}

void ProcessSituationChanged() {
  if (++internal::situation_version == 0) ++internal::situation_version;
}

// A situation is its test and kernel, its window, its labels, a zero, and two words for each lock.
template <typename Emit>
void EncodeSurroundings(const Thread& thread, bool with_process_labels, const Emit& emit) {
  TextId kernel{};
  for (const Label& label : thread.labels) {
    if (label.kind == LabelKind::kTask) kernel = label.text;
  }
  const WindowName window = thread.window != nullptr ? NameOf(*thread.window) : WindowName{};
  emit(Pair(current_test.load(), window.kernel != TextId{} ? window.kernel : kernel));
  emit(window.number);
  if (with_process_labels) {
    const std::lock_guard hold(process_labels_lock);
    for (const TextId text : *process_labels) emit(Pair(1, text));
  }
  for (const Label& label : thread.labels) {
    if (label.kind != LabelKind::kTask || label.text != kernel || window.kernel != TextId{}) {
      emit(Pair(1, label.text));
    }
  }
  emit(0);
}

template <typename Emit>
void EncodeLocks(const Thread& thread, const Emit& emit) {
  for (const HeldLock& held :
       std::span(thread.held).first(std::min(thread.held.size(), kMostHeldLocks))) {
    const engine::LockUse& use = held.use;
    emit(use.address | uint64_t{use.shared} << kSharedBit |
         uint64_t{use.annotated} << kAnnotatedBit);
    emit(Pair(use.name, use.stack));
  }
}

__attribute__((noinline)) uint32_t InternSituation(const Thread& thread) {
  base::Vector<uint64_t> words;
  words.reserve(8);
  const auto emit = [&](uint64_t word) { words.push_back(word); };
  EncodeSurroundings(thread, /*with_process_labels=*/true, emit);
  EncodeLocks(thread, emit);
  return situations.Intern(words);
}

InternTable::Words LockWords(uint32_t id) {
  const InternTable::Words words = situations.Get(id).subspan(2);
  return {std::ranges::find(words, 0) + 1, words.end()};
}

bool HasLock(InternTable::Words locks, uint64_t lock, bool may_be_shared) {
  for (size_t i = 0; i < locks.size(); i += 2) {
    if ((locks[i] ^ lock) << 2 == 0 && (may_be_shared || locks[i] >> kSharedBit == 0)) return true;
  }
  return false;
}

template <typename Change>
void ChangeProcessLabels(const Change& change) {
  const Scope thread;
  if (!thread) return;
  Flush(*thread);
  const std::lock_guard hold(process_labels_lock);
  change(*process_labels);
  ProcessSituationChanged();
}

}  // namespace

void internal::UpdateSituation(Thread& thread) {
  thread.situation_version = situation_version;
  uint64_t key = thread.surroundings_hash;
  const auto hash = [&](uint64_t word) { key = base::Mix(key * base::kHashMultiplier, word); };
  if (thread.surroundings_version != thread.situation_version) [[unlikely]] {
    key = thread.surroundings_version = thread.situation_version;
    EncodeSurroundings(thread, /*with_process_labels=*/false, hash);
    thread.surroundings_hash = key;
    thread.surroundings = 0;
  }
  if (thread.held.empty() && thread.surroundings != 0) {
    thread.situation = thread.surroundings;
    return;
  }
  EncodeLocks(thread, hash);
  thread.situation =
      thread.GetWorkspace().situations.Get(key, [&] { return InternSituation(thread); });
  if (thread.held.empty()) thread.surroundings = thread.situation;
}

Situation DescribeSituation(uint32_t id) {
  const InternTable::Words words = situations.Get(id);
  Situation situation{
      static_cast<TextId>(words[0] >> 32), static_cast<TextId>(words[0]), words[1], {}, {}};
  size_t i = 2;
  for (; words[i] != 0; ++i) situation.labels.push_back(static_cast<TextId>(words[i]));
  for (++i; i < words.size(); i += 2) {
    engine::LockUse& use = situation.locks.emplace_back();
    use.address = words[i] & ((uint64_t{1} << kAnnotatedBit) - 1);
    use.shared = (words[i] >> kSharedBit & 1) != 0;
    use.annotated = (words[i] >> kAnnotatedBit & 1) != 0;
    use.name = words[i + 1] >> 32;
    use.stack = static_cast<uint32_t>(words[i + 1]);
  }
  return situation;
}

bool HoldsAllLocksOf(uint32_t holder, uint32_t needed) {
  const InternTable::Words wanted = LockWords(needed);
  const InternTable::Words held = wanted.empty() ? wanted : LockWords(holder);
  for (size_t i = 0; i < wanted.size(); i += 2) {
    if (!HasLock(held, wanted[i], /*may_be_shared=*/wanted[i] >> kSharedBit != 0)) return false;
  }
  return true;
}

bool LocksExclude(uint32_t first, uint32_t second, std::span<const uintptr_t> ignored) {
  const InternTable::Words mine = LockWords(first);
  const InternTable::Words theirs = LockWords(second);
  for (size_t i = 0; i < mine.size(); i += 2) {
    if (std::ranges::count(ignored, mine[i] << 2 >> 2) != 0) continue;
    if (HasLock(theirs, mine[i], /*may_be_shared=*/mine[i] >> kSharedBit == 0)) return true;
  }
  return false;
}

TextId CurrentTest() { return current_test; }

void SetCurrentTest(TextId test) {
  current_test = test;
  ProcessSituationChanged();
}

TextId InternText(std::string_view text) {
  constexpr size_t kLongestText = 4096;
  if (text.empty()) return TextId{};
  text = text.substr(0, kLongestText);
  const Scope if_possible;
  base::Vector<uint64_t> words(text.size() / sizeof(uint64_t) + 2);
  words[0] = text.size();
  std::memcpy(&words[1], text.data(), text.size());
  return TextId{texts.Intern(words)};
}

std::string_view TextOf(TextId id) {
  if (id == TextId{}) return "";
  const Scope if_possible;
  const InternTable::Words words = texts.Get(static_cast<uint32_t>(id));
  return {reinterpret_cast<const char*>(&words[1]), words[0]};
}

void NameThread(std::string_view name) { NameFiber(CurrentFiber(), name); }

void AddLabel(LabelKind kind, TextId text) {
  const Scope thread;
  if (!thread) return;
  Flush(*thread);
  if (thread->labels.size() == kMostLabels) thread->labels.erase(thread->labels.begin());
  thread->labels.push_back({kind, text});
  thread->SituationChanged();
}

void RemoveLabel(LabelKind kind, TextId text) {
  const Scope thread;
  if (!thread) return;
  Flush(*thread);
  base::Vector<Label>& labels = thread->labels;
  const auto found = std::find_if(labels.rbegin(), labels.rend(), [&](const Label& label) {
    return label.kind == kind && (text == TextId{} || label.text == text);
  });
  if (found != labels.rend()) labels.erase(std::prev(found.base()));
  thread->SituationChanged();
}

void AddProcessLabel(TextId text) {
  ChangeProcessLabels([text](base::Vector<TextId>& labels) {
    if (std::ranges::count(labels, text) != 0) return;
    if (labels.size() == kMostLabels) labels.erase(labels.begin());
    labels.push_back(text);
  });
}

void RemoveProcessLabel(TextId text) {
  ChangeProcessLabels([text](base::Vector<TextId>& labels) { std::erase(labels, text); });
}

}  // namespace racegate::runtime
