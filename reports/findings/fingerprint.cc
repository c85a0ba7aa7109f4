#include "reports/findings/fingerprint.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "llvm/ADT/StringExtras.h"
#include "reports/findings/identity.h"
#include "reports/sources/stable_hash.h"

namespace racegate::reports {
namespace {

// Only races differ by more than how their statements are named.
enum class Version : uint8_t { k1, k2 };

template <Version kVersion>
uint64_t NameOf(const Frame& frame) {
  return kVersion == Version::k1 ? frame.version1.statement : frame.statement;
}

template <Version kVersion>
uint64_t StatementOf(const Stack& stack) {
  const Frame* place = stack.Place();
  return place != nullptr ? NameOf<kVersion>(*place) : 0;
}

// The statement, and those that call it through wrappers.
uint64_t Version1AccessAt(const Stack& stack) {
  const Frame* place = stack.Place();
  const Frame* callee = nullptr;
  uint64_t hash = 0;
  for (const SharedFrame& frame : stack.frames()) {
    if (callee == nullptr && frame.get() != place) continue;
    if (callee != nullptr && (!callee->version1.wrapper || frame->origin != Origin::kUser)) break;
    hash = hash == 0 ? frame->version1.statement : Mix(hash, frame->version1.statement);
    callee = frame.get();
  }
  return hash;
}

template <Version kVersion>
std::vector<uint64_t> UserStatements(const Stack& stack) {
  std::vector<uint64_t> statements;
  for (const SharedFrame& frame : stack.frames()) {
    if (frame->origin == Origin::kUser) statements.push_back(NameOf<kVersion>(*frame));
  }
  return statements;
}

// All locks of a home-made class are taken by one statement. So an edge is also known by where its
// two stacks part, which is the code that nests them, and by the globals that hold its locks.
template <Version kVersion>
uint64_t Nesting(const Lock& held, const Lock& wanted, const Stack& wanted_at) {
  uint64_t hash = StableHash(held.object.name + " " + wanted.object.name);
  hash = Mix(Mix(hash, StatementOf<kVersion>(held.taken)), StatementOf<kVersion>(wanted_at));
  const std::vector<uint64_t> first = UserStatements<kVersion>(held.taken);
  const std::vector<uint64_t> second = UserStatements<kVersion>(wanted_at);
  const auto [a, b] = std::mismatch(first.rbegin(), first.rend(), second.rbegin(), second.rend());
  return Mix(Mix(hash, a != first.rend() ? *a : 0), b != second.rend() ? *b : 0);
}

// An annotation stands inside a lock's own methods, so its caller tells one misuse from another.
template <Version kVersion>
uint64_t MisusedAt(const Occurrence& occurrence, const Stack& stack) {
  if (!occurrence.lock) return StatementOf<kVersion>(stack);
  const uint64_t hash = StableHash(occurrence.lock->object.name, StatementOf<kVersion>(stack));
  const std::vector<uint64_t> statements = UserStatements<kVersion>(stack);
  return occurrence.lock->annotated && statements.size() > 1 ? Mix(hash, statements[1]) : hash;
}

template <Version kVersion>
std::vector<uint64_t> Parts(const Occurrence& occurrence) {
  std::vector<uint64_t> parts;
  if (const std::optional<Race>& race = occurrence.race; race && kVersion == Version::k1) {
    parts = {Version1AccessAt(race->earlier.stack), Version1AccessAt(race->later.stack)};
  } else if (race) {
    parts = {SiteOf(race->earlier), SiteOf(race->later)};
    if (race->object.kind == ObjectKind::kGlobal) parts.push_back(ObjectKey(race->object));
  }
  for (const Edge& edge : occurrence.cycle) {
    parts.push_back(occurrence.across_tests
                        ? StableHash(edge.held.key + " " + edge.wanted.key)
                        : Nesting<kVersion>(edge.held, edge.wanted, edge.wanted.taken));
  }
  for (const ThreadState& state : occurrence.threads) {
    // Which thread is being joined, and from where, is the schedule's choice.
    if (occurrence.standstill && state.joined) continue;
    const Stack& stack = state.Where();
    parts.push_back(state.wanted && !state.held.empty()
                        ? Nesting<kVersion>(state.held.back(), *state.wanted, stack)
                        : StatementOf<kVersion>(stack));
  }
  // Which of two holders came second is the schedule's choice.
  const size_t telling = occurrence.misuse == Misuse::kTwoHolders ? 2 : 1;
  for (const Event& event : occurrence.events) {
    if (!event.stack.empty() && parts.size() < telling) {
      parts.push_back(MisusedAt<kVersion>(occurrence, event.stack));
    }
  }
  std::sort(parts.begin(), parts.end());
  parts.erase(std::unique(parts.begin(), parts.end()), parts.end());
  return parts;
}

template <Version kVersion>
uint64_t Fingerprint(const Finding& finding, const Occurrence& occurrence) {
  // A note in the baseline must not excuse the same statements once they can go wrong.
  uint64_t hash =
      StableHash(KindName(finding.kind) + " " + StatusName(finding.status) + " " + finding.text);
  if (occurrence.misuse) hash = Mix(hash, static_cast<uint64_t>(*occurrence.misuse));
  for (uint64_t part : Parts<kVersion>(occurrence)) hash = Mix(hash, part);
  return hash;
}

}  // namespace

std::string FingerprintText(uint64_t hash) {
  return llvm::utohexstr(hash, /*LowerCase=*/true, kFingerprintDigits);
}

Finding MakeFinding(Kind kind, Occurrence occurrence, std::string text) {
  Finding finding;
  finding.kind = kind;
  finding.status = StatusOf(kind, occurrence);
  finding.text = std::move(text);
  const uint64_t hash = Fingerprint<Version::k2>(finding, occurrence);
  finding.fingerprint = FingerprintText(hash);
  if (occurrence.race) occurrence.pair = hash;
  if (const uint64_t old = Fingerprint<Version::k1>(finding, occurrence); old != hash)
    occurrence.version1_fingerprint = FingerprintText(old);
  finding.occurrences.push_back(std::move(occurrence));
  return finding;
}

}  // namespace racegate::reports
