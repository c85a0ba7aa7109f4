#include "reports/policy/suppressions.h"

#include <algorithm>
#include <array>

#include "analyzer/records/hiding.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "reports/findings/causes.h"
#include "reports/findings/over_reads.h"
#include "reports/text/escape.h"
#include "reports/text/text_file.h"

namespace racegate::reports {
namespace {

using llvm::StringRef;

// ThreadSanitizer's, then our own. Nothing is reported that `thread` or `signal` would match.
constexpr std::array<StringRef, 11> kTypes = {
    "race",       "race_top", "mutex",  "deadlock", "thread", "signal", "called_from_lib",
    "annotation", "failure",  "unseen", "read"};

// The earliest match of each piece leaves the most room for the rest, so nothing is tried twice.
bool PatternMatches(StringRef pattern, StringRef text) {
  if (text.empty()) return false;
  const bool from_start = pattern.consume_front("^");
  const bool to_end = pattern.consume_back("$");
  for (bool first = true;; first = false) {
    const auto [piece, rest] = pattern.split('*');
    const bool last = piece.size() == pattern.size();
    const bool anchored = first && from_start;
    if (last && to_end) return anchored ? text == piece : text.ends_with(piece);
    const size_t at = text.find(piece);
    if (at == StringRef::npos || (anchored && at != 0)) return false;
    if (last) return true;
    text = text.substr(at + piece.size());
    pattern = rest;
  }
}

bool ModuleMatches(StringRef pattern, const Frame& frame) {
  return PatternMatches(pattern, frame.module) || PatternMatches(pattern, frame.full_module);
}

bool FrameMatches(StringRef pattern, const Frame& frame) {
  // A stored frame has no full path, but patterns such as "/third_party/" expect one.
  return PatternMatches(pattern, frame.function) || PatternMatches(pattern, frame.file) ||
         ModuleMatches(pattern, frame) || PatternMatches(pattern, frame.full_file) ||
         (!frame.file.empty() && pattern.contains('/') &&
          PatternMatches(pattern, "/" + frame.file));
}

bool Applies(StringRef type, Kind kind, const Occurrence& occurrence) {
  if (type == "race" || type == "race_top") return occurrence.race || kind == Kind::kUnseen;
  if (type == "read") return occurrence.race.has_value();
  if (type == "deadlock") return kind == Kind::kLockOrder || kind == Kind::kDeadlock;
  if (type == "mutex") return occurrence.misuse.has_value();
  if (type == "called_from_lib") return kind < Kind::kUnseen;
  return type == KindName(kind);
}

bool StackMatches(const Suppression& entry, const Stack& stack) {
  const auto frames = stack.frames();
  if (entry.type == "called_from_lib") {
    const size_t caller = frames[0]->origin == Origin::kRuntime ? 1 : 0;
    return caller < frames.size() && ModuleMatches(entry.pattern, *frames[caller]);
  }
  const Frame* last =
      entry.type == "race_top" || entry.type == "read" ? stack.PlaceOfAccess() : nullptr;
  for (const SharedFrame& frame : frames) {
    if (FrameMatches(entry.pattern, *frame)) return true;
    if (frame.get() == last) break;
  }
  return false;
}

// The stacks that an entry is tried on.
std::vector<Stack> StacksFor(const Suppression& entry, const Occurrence& occurrence) {
  if (entry.type != "read" || !occurrence.race) return occurrence.Stacks();
  std::vector<Stack> stacks;
  for (const Access* access : {&occurrence.race->earlier, &occurrence.race->later}) {
    if (access->kind == AccessKind::kRead && !access->stack.empty())
      stacks.push_back(access->stack);
  }
  return stacks;
}

bool NamesFree(StringRef pattern) {
  return llvm::is_contained({"free", "operator delete"}, pattern.trim("^$*"));
}

bool NamesAllocation(StringRef pattern) {
  return llvm::is_contained({"malloc", "operator new"}, pattern.trim("^$*"));
}

// ThreadSanitizer's stacks start with the call that it intercepted, and ours with its caller.
bool InterceptedCallMatches(StringRef pattern, Kind kind, const Occurrence& occurrence) {
  if (!occurrence.race) return kind != Kind::kUnseen && pattern.trim("^$*") == "pthread_mutex_lock";
  const auto involves = [&](AccessKind access) {
    return occurrence.race->earlier.kind == access || occurrence.race->later.kind == access;
  };
  return (involves(AccessKind::kFree) && NamesFree(pattern)) ||
         (involves(AccessKind::kAllocate) && NamesAllocation(pattern));
}

// A global's name hides a race only if all else on which its two stacks race is named too.
bool NamesTheRest(const Suppressions& entries, const Race& race) {
  return !race.other_memory && llvm::all_of(race.other_globals, [&](const std::string& name) {
    return llvm::any_of(entries, [&](const Suppression& entry) {
      return entry.type == "race" && PatternMatches(entry.pattern, name);
    });
  });
}

// What an entry, which is one of `entries`, can match besides a frame.
bool NameMatches(const Suppression& entry, const Suppressions& entries, Kind kind,
                 const Occurrence& occurrence) {
  const auto& [type, pattern, comment] = entry;
  if (type == "called_from_lib" || type == "read") return false;
  if (occurrence.failure) return PatternMatches(pattern, occurrence.failure->subject);
  return InterceptedCallMatches(pattern, kind, occurrence) ||
         (type == "race" && occurrence.race &&
          PatternMatches(pattern, occurrence.race->object.name) &&
          NamesTheRest(entries, *occurrence.race)) ||
         (type == "mutex" && occurrence.lock && PatternMatches(pattern, occurrence.lock->name));
}

// Leaves out what changes from build to build or cannot stand in a file: template arguments,
// lambdas' numbers and control characters.
std::string PatternFor(StringRef name) {
  const bool printable = Printable(name) == std::string_view(name);
  std::string pattern;
  while (!name.empty()) {
    const bool is_operator = StringRef(pattern).rtrim('<').ends_with("operator");
    if (name[0] == '<' && !is_operator && name.contains('>')) {
      size_t end = 1;
      for (int depth = 1; depth > 0 && end < name.size(); ++end) {
        depth += static_cast<int>(name[end] == '<') - static_cast<int>(name[end] == '>');
      }
      pattern += name[end - 1] == '>' ? "<*>" : "<*";
      name = name.substr(end);
    } else if (name.consume_front("'lambda")) {
      pattern += "'lambda*";
      name = name.drop_while(llvm::isDigit);
    } else if (name.consume_front("$_") || name.consume_front("#") || name.consume_front("$")) {
      pattern += '*';
      name = name.drop_while(llvm::isDigit);
    } else {
      pattern += printable || llvm::isPrint(name[0]) ? name[0] : '*';
      name = name.substr(1);
    }
  }
  return pattern;
}

}  // namespace

const std::vector<size_t>& Suppressor::EntriesOf(const SharedFrame& frame) const {
  const auto [known, added] = entries_by_frame_.try_emplace(frame);
  for (size_t i = 0; added && i < entries_.size(); ++i) {
    if (FrameMatches(entries_[i].pattern, *frame)) known->second.push_back(i);
  }
  return known->second;
}

std::string Suppressor::FirstMatch(Kind kind, const Occurrence& occurrence) const {
  std::vector<bool> matches_a_frame(entries_.size());
  for (const Stack& stack : occurrence.Stacks()) {
    for (const SharedFrame& frame : stack.frames()) {
      for (const size_t i : EntriesOf(frame)) matches_a_frame[i] = true;
    }
  }
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Suppression& entry = entries_[i];
    const auto matches = [&](const Stack& stack) { return StackMatches(entry, stack); };
    if (Applies(entry.type, kind, occurrence) &&
        (NameMatches(entry, entries_, kind, occurrence) ||
         (matches_a_frame[i] && llvm::any_of(StacksFor(entry, occurrence), matches)))) {
      return entry.Text();
    }
  }
  return "";
}

bool PatternMatchesFrame(std::string_view pattern, const Frame& frame) {
  return FrameMatches(pattern, frame);
}

bool AppliesToRaces(const Suppression& entry) {
  Occurrence occurrence;
  occurrence.race.emplace();
  return Applies(entry.type, Kind::kRace, occurrence) ||
         Applies(entry.type, Kind::kAnnotation, occurrence);
}

uint8_t HidingOf(const Suppression& entry, const Frame& frame) {
  using records::Hiding;
  const auto& [type, pattern, comment] = entry;
  if (type == "called_from_lib") return ModuleMatches(pattern, frame) ? Hiding::kAtTop : 0;
  if (type == "read") return FrameMatches(pattern, frame) ? Hiding::kReadsAtTop : 0;
  uint8_t hiding = 0;
  if (FrameMatches(pattern, frame)) hiding = type == "race_top" ? Hiding::kAtTop : Hiding::kInStack;
  if (NamesFree(pattern)) hiding |= Hiding::kFrees;
  if (NamesAllocation(pattern)) hiding |= Hiding::kAllocations;
  return hiding;
}

llvm::Expected<Suppressions> ParseSuppressions(std::string_view bytes, const std::string& file) {
  Suppressions entries;
  llvm::Error error = ForEachLine(bytes, file, [&](StringRef line) -> std::string {
    line = line.split(" #").first.split("\t#").first;
    const auto [written_type, written_pattern] = line.split(':');
    Suppression entry{written_type.trim().lower(), ValidText(written_pattern.trim())};
    const std::string quoted = "'" + written_type.take_front(60).str() + "'";
    if (!line.contains(':')) return quoted + " is not TYPE:PATTERN, such as race:MyFunction";
    if (!llvm::is_contained(kTypes, entry.type)) {
      return "unknown type " + quoted + "; the types are " + llvm::join(kTypes, ", ");
    }
    if (entry.pattern.empty()) return "there is no pattern after " + quoted;
    entries.push_back(std::move(entry));
    return "";
  });
  if (error) return error;
  return entries;
}

llvm::Expected<Suppressions> LoadSuppressions(const std::string& path) {
  llvm::Expected<std::string> bytes = ReadFile(path, kMaxTextFileBytes);
  if (!bytes) return bytes.takeError();
  return ParseSuppressions(*bytes, path);
}

std::string SuggestSuppression(const Finding& finding) {
  const Occurrence& occurrence = finding.occurrences[0];
  if (occurrence.failure) return "failure:^" + PatternFor(occurrence.failure->subject) + "$";
  if (const auto over_read = occurrence.race ? FindOverRead(*occurrence.race) : std::nullopt) {
    const Frame* place = over_read->read->stack.PlaceOfAccess();
    if (place != nullptr && !place->function.empty())
      return "read:^" + PatternFor(place->function) + "$";
  }
  for (const std::string type : {"race_top", "deadlock", "mutex", "unseen"}) {
    if (!Applies(type, finding.kind, occurrence) ||
        (finding.kind == Kind::kUnseen && type != "unseen")) {
      continue;
    }
    // An annotation's own function serves every lock of its class.
    if (type == "mutex" && occurrence.lock && !occurrence.lock->name.empty()) {
      return type + ":^" + PatternFor(occurrence.lock->name) + "$";
    }
    std::vector<const Frame*> places = occurrence.Places();
    // An entry for that one matches every pair.
    const Access* shared = SharedAccess(finding);
    if (const Frame* place = shared != nullptr ? shared->stack.PlaceOfAccess() : nullptr)
      places.insert(places.begin(), place);
    for (const Frame* frame : places) {
      for (const std::string& name : {frame->function, frame->file, frame->module}) {
        if (!name.empty()) return type + ":^" + PatternFor(name) + "$";
      }
    }
  }
  return "";
}

}  // namespace racegate::reports
