#include "reports/findings/wording.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "reports/findings/cause_wording.h"
#include "reports/findings/over_reads.h"
#include "reports/findings/overlap_wording.h"
#include "reports/findings/schedule_wording.h"
#include "reports/findings/unchecked_code.h"
#include "reports/model/geometry.h"
#include "reports/text/escape.h"

namespace racegate::reports {
namespace {

constexpr size_t kMostListed = 8;
constexpr size_t kMostOtherStatements = 20;

struct MisuseWords {
  const char* title;  // After the lock's name.
  const char* annotated_advice;
  const char* real_advice;
};

// In the order of Misuse.
constexpr std::array<MisuseWords, 10> kMisuseWords = {{
    {"is released by a thread that does not hold it",
     "Send `acquired` on every path that takes the lock, and `releasing` once, from the same "
     "thread. If one thread signals another with this object, do not declare it a mutex.",
     "Unlock it once, on the thread that locked it. To signal another thread, use a semaphore or a "
     "condition variable."},
    {"is held by two threads at once",
     "Send `releasing` before the real release, and `acquired` only after the real acquire has "
     "succeeded. If several threads may hold it, do not declare it a mutex.",
     "The lock does not exclude: see whether it was copied, overwritten or initialized again."},
    {"is destroyed while it is held",
     "Send `releasing` before the object is destroyed, and destroy it after its last user is done.",
     "Unlock it first, and destroy it only after its last user is done."},
    {"is still held when its thread ends",
     "Send `releasing` on every path out, early returns and exceptions included.",
     "Unlock it on every path out; a scoped guard does that."},
    {"is still being waited for when its thread ends",
     "Close every `prepare` with `acquired`, or with `cancel` if the wait is given up.",
     "Close every wait before the thread ends."},
    {"is used after it was destroyed",
     "Destroy it after its last use. If the address now holds a new object, announce that with "
     "`sync_create`.",
     "Destroy it after its last use, or initialize it again first."},
    {"", "Pass the address and the size in bytes of memory that the code really accesses.",
     "Pass the address and the size in bytes of memory that the code really accesses."},
    {"is initialized again while it is held",
     "Announce its creation once, before any thread can take it.",
     "Initialize it once, before any thread can take it, and do not assign to or clear the memory "
     "that holds it."},
    {"is released in another mode than it was taken in",
     "Pass the same reader or writer flag to the release as to the acquire.",
     "Pair `lock` with `unlock`, and `lock_shared` with `unlock_shared`."},
    {"",
     "End the region on every path out, early returns and exceptions included; a scoped guard does "
     "that. Until then it hides whatever its thread does.",
     ""},
}};

// In the order of Excuse.
constexpr std::array kExcuseWords = {
    "each thread can hold its first lock while it waits for the next thread's: a deadlock",
    "it cannot deadlock in this run: one thread took the locks in both orders",
    "it cannot deadlock: one of the waits is a try, is timed, or is a reader behind a reader, "
    "or one of the locks was new and still unknown to other threads",
    "it cannot deadlock: the threads hold the same outer lock",
    "it cannot deadlock in this run: thread creation, a join, a barrier or a launch orders the "
    "edges",
};

// In the order of AccessKind.
constexpr std::array kAccessWords = {"read",         "write", "atomic read",
                                     "atomic write", "free",  "allocation"};

std::string HeldLock(const Lock& lock) {
  return LockName(lock) + (lock.shared ? " (for reading)" : "");
}

std::string HeldLocks(const std::vector<Lock>& locks) {
  std::vector<std::string> names;
  names.reserve(locks.size());
  for (const Lock& lock : locks) names.push_back(HeldLock(lock));
  return names.empty() ? "no lock" : Listed(names, kMostListed);
}

std::string RaceTitle(const Race& race) {
  const Object& object = race.object;
  std::string subject = object.buffer ? object.buffer->name : object.name;
  subject = subject.empty() ? "" : " on '" + ShortName(subject) + "'";
  if (subject.empty() && object.kind == ObjectKind::kHeap) subject = " on a heap block";
  const std::string& kernel = race.later.kernel.empty() ? race.earlier.kernel : race.later.kernel;
  if (!kernel.empty()) subject += " in kernel '" + ShortName(kernel) + "'";
  if (race.doubt != records::Doubt::kNone) return "possible data race" + subject;
  if (race.relation == Relation::kPerhapsAtomic) return "relaxed atomics, or a data race" + subject;
  return race.relation >= Relation::kAnnotationOnly
             ? "only an annotation orders two accesses" + subject
             : "data race" + subject;
}

std::string CycleTitle(const Occurrence& occurrence) {
  std::vector<std::string> names;
  for (const Edge& edge : occurrence.cycle) {
    if (!edge.held.name.empty()) names.push_back("'" + ShortName(edge.held.name) + "'");
  }
  std::sort(names.begin(), names.end());
  return std::string("lock-order inversion ") + (occurrence.across_tests ? "across tests " : "") +
         "between " +
         (names.size() == occurrence.cycle.size() ? Listed(names, 4)
                                                  : Counted(occurrence.cycle.size(), "lock"));
}

class Explainer {
 public:
  Explanation Run(const Finding& finding) {
    const Occurrence& occurrence = finding.occurrences[0];
    if (occurrence.race) AddRace(*occurrence.race, occurrence);
    if (std::string pairs = OtherPairs(finding); !pairs.empty()) {
      result_.facts.push_back(std::move(pairs));
    }
    llvm::append_range(result_.facts, DescribeCause(finding));
    llvm::append_range(result_.facts, WhatIsMissing(finding));
    result_.other_statements = OtherStatements(finding, kMostOtherStatements);
    if (!occurrence.cycle.empty()) AddCycle(occurrence);
    for (const ThreadState& state : occurrence.threads) AddState(state, occurrence.standstill);
    for (const Event& event : occurrence.events) AddEvent(event);
    if (occurrence.misuse) {
      const MisuseWords& words = kMisuseWords[static_cast<size_t>(*occurrence.misuse)];
      const bool real = occurrence.lock && !occurrence.lock->annotated;
      result_.advice.emplace_back(real ? words.real_advice : words.annotated_advice);
      if (occurrence.lock) AddLockOrigin(*occurrence.lock);
    }
    if (occurrence.standstill) {
      result_.facts.emplace_back(
          "no thread is left that could end these waits, so the process was ended");
      result_.advice.emplace_back(
          "Change what a thread waits for only while holding the mutex that it waits with, notify "
          "after every such change, and wait in a loop that tests it.");
    } else if (finding.kind == Kind::kDeadlock) {
      result_.facts.emplace_back("none of these threads can go on, so the process was ended");
      result_.advice.emplace_back(
          "Take the locks in one order everywhere, never take one twice, and do not join a thread "
          "while holding a lock that it needs.");
    }
    if (occurrence.callee) {
      result_.facts = UncheckedFacts(finding);
      result_.advice = UncheckedAdvice(*occurrence.callee);
    } else if (finding.kind == Kind::kUnseen) {
      result_.advice.emplace_back(
          "Describe what it touches with __itt_memory_read and __itt_memory_write in the same "
          "function, or suppress the site.");
    }
    if (occurrence.failure) ExplainFailure(*occurrence.failure, result_);
    if (occurrence.schedule) ExplainSchedule(*occurrence.schedule, result_);
    AddCreations();
    return std::move(result_);
  }

 private:
  std::string Mention(const Thread& thread) {
    std::string name = ThreadName(thread);
    threads_.try_emplace(name, thread.created);
    return name;
  }

  void AddBackground(const std::string& heading, const Stack& stack) {
    if (!stack.empty()) result_.background.push_back({heading, stack});
  }

  // The threads of a pool share one stack.
  void AddCreations() {
    for (auto first = threads_.begin(); first != threads_.end();) {
      const Stack& created = first->second;
      std::vector<std::string> names;
      for (; first != threads_.end() && first->second.frames().data() == created.frames().data();
           ++first) {
        names.push_back(first->first);
      }
      AddBackground(
          Listed(names, kMostListed) + (names.size() == 1 ? " was" : " were") + " created",
          created);
    }
  }

  void AddLockOrigin(const Lock& lock) {
    if (lock.object.kind == ObjectKind::kHeap && lock.name.empty() &&
        locks_.insert(lock.address).second) {
      AddBackground(LockName(lock) + " is in " + ObjectName(lock.object) + ", allocated",
                    lock.object.allocated);
    }
  }

  void AddAccess(std::string heading, const Access& access, const std::string& test) {
    if (access.size != 0) {
      heading += " of " + Counted(access.size, "byte");
    } else if (!access.footprint.empty()) {
      // The shadow may have dropped a part of it, and the rest may lie in other objects.
      heading += " of at least " + Counted(TotalBytes(access.footprint), "byte");
    }
    heading += " by " + Mention(access.thread);
    if (access.window) heading += " in window " + std::to_string(*access.window);
    if (!access.kernel.empty()) {
      heading += (access.window ? " of kernel '" : " in kernel '") + access.kernel + "'";
    }
    if (!access.labels.empty()) heading += " (" + Listed(access.labels, kMostListed) + ")";
    if (!access.test.empty() && access.test != test) heading += ", in test " + access.test;
    result_.sections.push_back(
        {heading + ", holding " + HeldLocks(access.locks), access.stack, true});
    for (size_t i = 0; i < std::min(access.locks.size(), kMostListed); ++i) {
      AddBackground(ThreadName(access.thread) + " took " + LockName(access.locks[i]),
                    access.locks[i].taken);
    }
  }

  void AddRace(const Race& race, const Occurrence& occurrence) {
    result_.facts = DescribeOverlap(race);
    AddBackground(race.object.kind == ObjectKind::kMapping ? "the memory was mapped"
                                                           : "the block was allocated",
                  race.object.allocated);
    for (const Object& other : llvm::ArrayRef(race.other_objects).take_front(kMostListed))
      AddBackground("other memory on which they race was allocated", other.allocated);
    if (const std::optional<OverRead> over_read = FindOverRead(race)) {
      result_.facts.push_back("only the last " + Counted(over_read->bytes, "byte") +
                              " of a vector load " + (over_read->bytes == 1 ? "is" : "are") +
                              " in the overlap");
      result_.advice.emplace_back(
          "If the code throws those lanes away, use the read: suppression below, or mark the "
          "function RACEGATE_OVER_READS. Its writes are then still checked.");
    }
    AddAccess(AccessWord(race.object, race.later.kind), race.later, occurrence.test);
    AddAccess("earlier " + AccessWord(race.object, race.earlier.kind), race.earlier,
              occurrence.test);
    const std::string annotated = occurrence.lock ? LockName(*occurrence.lock) : "an object";
    switch (race.relation) {
      case Relation::kUnordered:
        result_.facts.emplace_back("the two accesses were unordered in this run");
        break;
      case Relation::kOrderedBySchedule:
        result_.facts.emplace_back(
            "the two accesses were ordered only by this run's schedule: the windows may run at "
            "the same time");
        break;
      case Relation::kAnnotationOnly:
        result_.facts.push_back("the annotations on " + annotated +
                                " say that they are ordered, but the code under them orders "
                                "nothing: it may work on x86, and fails on Arm");
        result_.advice.emplace_back(
            "Hand over with a release store and an acquire load, or with fences, not with relaxed "
            "atomics or plain variables.");
        break;
      case Relation::kAnnotationUnchecked:
        result_.facts.push_back("the annotations on " + annotated +
                                " were trusted: the synchronization under them was not seen");
        result_.advice.emplace_back(
            "Build the code that hands over with racegate too, or check that it releases and "
            "acquires.");
        break;
      case Relation::kPerhapsAtomic:
        result_.facts.emplace_back(
            "nothing orders the two accesses, but both may be atomic: in machine code, a relaxed "
            "atomic looks like any other load or store of an integer");
        result_.advice.emplace_back(
            "If the variable is not atomic, this is a race. Build the code with racegate cc to "
            "have it decided.");
        break;
    }
    if (occurrence.lock) AddBackground(annotated + " was acquired", occurrence.lock->taken);
    if (race.doubt != records::Doubt::kNone) {
      result_.facts.emplace_back(
          race.doubt == records::Doubt::kHandOver
              ? "that is no race if one window handed the bytes to the other under a lock"
              : "that is no race if the bytes are scratch of the worker that ran both");
      result_.advice.emplace_back(
          "Run with --explore, which settles it by running the windows side by side.");
    }
    if (race.object.worker_scratch) {
      result_.advice.emplace_back(
          "These bytes look like scratch memory that each worker has for itself. If no two workers "
          "share them, declare them with racegate::Scratch(address, size).");
    }
  }

  void AddCycle(const Occurrence& occurrence) {
    std::vector<std::string> order;
    for (const Edge& edge : occurrence.cycle) {
      std::string who = occurrence.across_tests ? ThreadName(edge.thread) : Mention(edge.thread);
      if (!edge.test.empty() && edge.test != occurrence.test) who += " in " + edge.test;
      std::string heading = who + " took " + HeldLock(edge.wanted);
      result_.sections.push_back({heading, edge.wanted.taken});
      heading = "while it held " + HeldLock(edge.held);
      if (!edge.gates.empty()) heading += " (and " + HeldLocks(edge.gates) + ")";
      result_.sections.push_back({heading + ", taken", edge.held.taken});
      order.push_back(LockName(edge.held));
      AddLockOrigin(edge.held);
    }
    std::string ring = "each is taken while the one before it is held: ";
    for (size_t i = 0; i < std::min(order.size(), kMostListed); ++i) ring += order[i] + " -> ";
    result_.facts.push_back(ring + (order.size() > kMostListed ? "... -> " : "") + order[0]);
    result_.facts.emplace_back(occurrence.across_tests
                                   ? "no one test takes all these orders, but a program that does "
                                     "can deadlock"
                                   : kExcuseWords[static_cast<size_t>(occurrence.excuse)]);
    result_.advice.emplace_back(
        "Take the locks in one order everywhere, or all at once with std::scoped_lock.");
  }

  void AddState(const ThreadState& state, bool standstill) {
    std::string heading = Mention(state.thread) + " holds " + HeldLocks(state.held);
    if (state.wanted) heading += " and waits for " + HeldLock(*state.wanted);
    if (state.joined) heading += " and waits to join " + Mention(*state.joined);
    if (state.awaited) heading += " and " + DescribeWait(state);
    if (standstill && !state.wanted && !state.joined && !state.awaited) heading += " and spins";
    result_.sections.push_back({heading, state.Where()});
    for (size_t i = 0; i < std::min(state.held.size(), kMostListed); ++i) {
      AddBackground(ThreadName(state.thread) + " took " + LockName(state.held[i]),
                    state.held[i].taken);
    }
    if (state.wanted) AddLockOrigin(*state.wanted);
  }

  void AddEvent(const Event& event) {
    std::string heading = event.text.empty() ? "here" : event.text;
    if (event.thread) heading += " by " + Mention(*event.thread);
    result_.sections.push_back({heading, event.stack});
  }

  Explanation result_;
  std::map<std::string, Stack> threads_;
  std::set<uint64_t> locks_;
};

}  // namespace

std::string Title(const Finding& finding) {
  const Occurrence& occurrence = finding.occurrences[0];
  if (occurrence.race) return RaceTitle(*occurrence.race);
  if (occurrence.callee) return UncheckedTitle(finding);
  if (occurrence.misuse == Misuse::kBadRange) {
    return "a memory notification has a null or wrapping range";
  }
  if (occurrence.misuse == Misuse::kRegionNeverEnded) return "an ignore region is never ended";
  if (occurrence.misuse) {
    const bool named = occurrence.lock && !occurrence.lock->name.empty();
    return (named ? "'" + ShortName(occurrence.lock->name) + "'" : "a lock") + " " +
           kMisuseWords[static_cast<size_t>(*occurrence.misuse)].title;
  }
  switch (finding.kind) {
    case Kind::kLockOrder:
      return CycleTitle(occurrence);
    case Kind::kDeadlock:
      return occurrence.standstill ? "deadlock: no thread can run again"
                                   : "deadlock of " + Counted(occurrence.threads.size(), "thread");
    case Kind::kFailure:
      return finding.text + " fails under one schedule and passes under another";
    case Kind::kUnseen:
      return "an unseen access ran, and was not checked: " + finding.text;
    default:
      return finding.text.empty() ? KindName(finding.kind) : finding.text;
  }
}

Explanation Explain(const Finding& finding) { return Explainer().Run(finding); }

std::vector<const Frame*> PlacesOf(const Finding& finding) {
  std::map<std::tuple<bool, std::string_view, uint64_t, uint64_t>, const Frame*> sorted;
  for (const Frame* frame : finding.occurrences[0].Places()) {
    const bool lineless = frame->line == 0;
    sorted.try_emplace({lineless, frame->file, frame->line, lineless ? frame->offset : 0}, frame);
  }
  std::vector<const Frame*> places;
  places.reserve(sorted.size());
  for (const auto& [key, frame] : sorted) places.push_back(frame);
  return places;
}

std::set<std::string> TestsOf(const Finding& finding) {
  std::set<std::string> tests;
  for (const Occurrence& occurrence : finding.occurrences) {
    tests.insert(occurrence.test);
    for (const Edge& edge : occurrence.cycle) tests.insert(edge.test);
  }
  tests.erase("");
  return tests;
}

std::vector<ShownFrame> Abridge(const Section& section, size_t most_user_frames) {
  const size_t top_frames = section.is_access ? 3 : 0;
  const auto frames = section.stack.frames();
  const Frame* place = section.stack.Place();
  const bool any_user = place != nullptr && place->origin == Origin::kUser;
  const auto counts = [&](size_t i) {
    return i < frames.size() && (!any_user || frames[i]->origin == Origin::kUser);
  };
  std::vector<ShownFrame> shown;
  size_t counted = 0;
  size_t skipped = 0;
  for (size_t i = 0; i < frames.size(); ++i) {
    // Of library code, show what the user called and where an access really is.
    if (!counts(i) && (counted > 0 || (i >= top_frames && !counts(i + 1)))) {
      ++skipped;
      continue;
    }
    if (counted == most_user_frames) {
      shown.push_back({skipped + frames.size() - i, nullptr});
      break;
    }
    if (skipped > 0 && !shown.empty()) shown.push_back({skipped, nullptr});
    skipped = 0;
    shown.push_back({i, frames[i].get()});
    if (counts(i)) ++counted;
  }
  return shown;
}

std::string Location(const Frame& frame) {
  if (frame.origin == Origin::kRuntime) return "intercepted";
  if (frame.line != 0) return frame.file + ":" + std::to_string(frame.line);
  if (!frame.file.empty()) return frame.file;
  return frame.module.empty() ? Hex(frame.offset) : frame.module + "+" + Hex(frame.offset);
}

std::string ShortFunction(const Frame& frame) {
  return frame.function.empty() ? "?" : ShortName(frame.function);
}

std::string FunctionAndOffset(const Frame& frame) {
  return ShortFunction(frame) + (frame.function_offset ? "+" + Hex(*frame.function_offset) : "");
}

std::string ShortName(std::string full) {
  constexpr size_t kLong = 80;
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  for (size_t at = 0; (at = full.find(kAnonymous, at)) != std::string::npos;) {
    full.erase(at, kAnonymous.size());
  }
  if (full.size() <= kLong) return full;
  std::string name;
  int depth = 0;
  for (char c : full) {
    if (c == '>' && depth > 0) --depth;
    if (depth == 0) name += c;
    if (c == '<' && !name.ends_with("operator<") && !name.ends_with("operator<<") && depth++ == 0) {
      name += "...";
    }
  }
  return name;
}

std::string Rerun(const Occurrence& occurrence) {
  if (occurrence.command.empty()) return "";
  return std::string("racegate run ") + (occurrence.all_schedules ? "--all-schedules " : "") +
         (occurrence.strict ? "--strict-lock-order " : "") +
         (occurrence.schedule ? "--replay " + ShellWord(occurrence.schedule->token) + " " : "") +
         "-- " + occurrence.command;
}

std::string AccessWord(const Object& object, AccessKind kind) {
  if (object.kind != ObjectKind::kDescriptor) return kAccessWords[static_cast<size_t>(kind)];
  if (kind == AccessKind::kRead) return "use";
  return kind == AccessKind::kFree ? "close" : "reopening";
}

std::string LockName(const Lock& lock) {
  return lock.name.empty() ? "lock " + Hex(lock.address) : "'" + lock.name + "'";
}

std::string Listed(const std::vector<std::string>& items, size_t most) {
  std::string text;
  const size_t shown = std::min(items.size(), most);
  for (size_t i = 0; i < shown; ++i) {
    if (i > 0) text += i + 1 == items.size() ? " and " : ", ";
    text += items[i];
  }
  if (shown < items.size()) text += " and " + std::to_string(items.size() - shown) + " more";
  return text;
}

}  // namespace racegate::reports
