#include "reports/findings/fingerprint.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "llvm/ADT/StringExtras.h"
#include "reports/sources/source_file.h"

namespace racegate::reports {
namespace {

uint64_t Mix(uint64_t seed, uint64_t value) { return StableHash(llvm::utohexstr(value), seed); }

uint64_t StatementOf(const Stack& stack) {
  const Frame* place = stack.Place();
  return place != nullptr ? place->statement : 0;
}

// Every kernel may store through one wrapper, so its callers tell one race from another.
uint64_t AccessAt(const Stack& stack) {
  uint64_t hash = 0;
  for (const Frame* frame : stack.ThroughWrappers()) {
    hash = hash == 0 ? frame->statement : Mix(hash, frame->statement);
  }
  return hash;
}

std::vector<uint64_t> UserStatements(const Stack& stack) {
  std::vector<uint64_t> statements;
  for (const SharedFrame& frame : stack.frames()) {
    if (frame->origin == Origin::kUser) statements.push_back(frame->statement);
  }
  return statements;
}

// All locks of a home-made class are taken by one statement. So an edge is also known by where its
// two stacks part, which is the code that nests them, and by the globals that hold its locks.
uint64_t Nesting(const Lock& held, const Lock& wanted, const Stack& wanted_at) {
  uint64_t hash = StableHash(held.object.name + " " + wanted.object.name);
  hash = Mix(Mix(hash, StatementOf(held.taken)), StatementOf(wanted_at));
  const std::vector<uint64_t> first = UserStatements(held.taken);
  const std::vector<uint64_t> second = UserStatements(wanted_at);
  const auto [a, b] = std::mismatch(first.rbegin(), first.rend(), second.rbegin(), second.rend());
  return Mix(Mix(hash, a != first.rend() ? *a : 0), b != second.rend() ? *b : 0);
}

// An annotation stands inside a lock's own methods, so its caller tells one misuse from another.
uint64_t MisusedAt(const Occurrence& occurrence, const Stack& stack) {
  if (!occurrence.lock) return StatementOf(stack);
  const uint64_t hash = StableHash(occurrence.lock->object.name, StatementOf(stack));
  const std::vector<uint64_t> statements = UserStatements(stack);
  return occurrence.lock->annotated && statements.size() > 1 ? Mix(hash, statements[1]) : hash;
}

std::vector<uint64_t> Parts(const Occurrence& occurrence) {
  std::vector<uint64_t> parts;
  if (occurrence.race) {
    parts = {AccessAt(occurrence.race->earlier.stack), AccessAt(occurrence.race->later.stack)};
  }
  for (const Edge& edge : occurrence.cycle) {
    parts.push_back(occurrence.across_tests ? StableHash(edge.held.key + " " + edge.wanted.key)
                                            : Nesting(edge.held, edge.wanted, edge.wanted.taken));
  }
  for (const ThreadState& state : occurrence.threads) {
    // Which thread is being joined, and from where, is the schedule's choice.
    if (occurrence.standstill && state.joined) continue;
    const Stack& stack = state.Where();
    parts.push_back(state.wanted && !state.held.empty()
                        ? Nesting(state.held.back(), *state.wanted, stack)
                        : StatementOf(stack));
  }
  // Which of two holders came second is the schedule's choice.
  const size_t telling = occurrence.misuse == Misuse::kTwoHolders ? 2 : 1;
  for (const Event& event : occurrence.events) {
    if (!event.stack.empty() && parts.size() < telling) {
      parts.push_back(MisusedAt(occurrence, event.stack));
    }
  }
  std::sort(parts.begin(), parts.end());
  parts.erase(std::unique(parts.begin(), parts.end()), parts.end());
  return parts;
}

}  // namespace

Finding MakeFinding(Kind kind, Occurrence occurrence, std::string text) {
  Finding finding;
  finding.kind = kind;
  finding.status = StatusOf(kind, occurrence);
  finding.text = std::move(text);
  // A note in the baseline must not excuse the same statements once they can go wrong.
  uint64_t hash =
      StableHash(KindName(kind) + " " + StatusName(finding.status) + " " + finding.text);
  if (occurrence.misuse) hash = Mix(hash, static_cast<uint64_t>(*occurrence.misuse));
  for (uint64_t part : Parts(occurrence)) hash = Mix(hash, part);
  finding.fingerprint = llvm::utohexstr(hash, /*LowerCase=*/true, kFingerprintDigits);
  finding.occurrences.push_back(std::move(occurrence));
  return finding;
}

}  // namespace racegate::reports
