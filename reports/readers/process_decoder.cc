#include "reports/readers/process_decoder.h"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "llvm/ADT/STLExtras.h"
#include "reports/findings/copies.h"
#include "reports/findings/fingerprint.h"
#include "reports/findings/lock_graph.h"
#include "reports/findings/merge.h"
#include "reports/findings/unchecked_code.h"
#include "reports/findings/wording.h"
#include "reports/readers/evidence.h"
#include "reports/sources/function_names.h"
#include "reports/text/escape.h"

namespace racegate::reports {
namespace {

using records::Tag;
using records::Type;

// Two numbers.
constexpr size_t kMaxRecordHeadBytes = 20;

std::string FileName(std::string_view path) { return ValidText(path.substr(path.rfind('/') + 1)); }

Kind KindOf(Type type, const Occurrence& occurrence) {
  if (occurrence.race) {
    const Relation relation = occurrence.race->relation;
    return relation == Relation::kAnnotationOnly || relation == Relation::kAnnotationUnchecked
               ? Kind::kAnnotation
               : Kind::kRace;
  }
  switch (type) {
    case Type::kLockCycle:
      return Kind::kLockOrder;
    case Type::kDeadlock:
      return Kind::kDeadlock;
    case Type::kMisuse:
      return Kind::kAnnotation;
    case Type::kUnseen:
      return Kind::kUnseen;
    case Type::kLoss:
      return Kind::kLoss;
    default:
      return Kind::kRemark;
  }
}

std::set<std::pair<uint64_t, uint64_t>> LocksOf(const Finding& finding) {
  std::set<std::pair<uint64_t, uint64_t>> locks;
  for (const Edge& edge : finding.occurrences[0].cycle) {
    locks.emplace(edge.held.address, edge.held.id);
  }
  return locks;
}

// A library's idle workers are no part of a standstill. A thread that only joins comes last.
void DropIdleThreads(std::vector<ThreadState>& threads) {
  const auto is_idle = [](const ThreadState& state) {
    const Frame* place = state.Where().Place();
    return place == nullptr || place->origin != Origin::kUser;
  };
  if (!llvm::all_of(threads, is_idle)) std::erase_if(threads, is_idle);
  std::ranges::sort(threads, {}, [](const ThreadState& state) {
    return std::pair(state.joined.has_value(), state.thread.id);
  });
}

// The user's innermost function on a stack and its caller. A lambda counts as the function in whose
// lines it stands.
std::vector<std::string> NearestFunctions(const Stack& stack) {
  std::vector<std::string> functions;
  for (const SharedFrame& frame : stack.frames()) {
    const std::string name = EnclosingName(frame->function) + frame->scope;
    if (frame->origin != Origin::kUser || name.empty()) continue;
    const std::string function = frame->file + ":" + name;
    if (functions.empty() || functions.back() != function) functions.push_back(function);
    if (functions.size() == 2) break;
  }
  return functions;
}

}  // namespace

void ProcessDecoder::Feed(std::string_view bytes, std::vector<std::string>& tests) {
  if (!abandoned_.empty()) return;
  pending_ += bytes;
  std::string_view rest = pending_;
  if (!began_) {
    const std::string_view name = records::kMagic.substr(0, records::kMagic.size() - 1);
    if (!name.starts_with(rest.substr(0, name.size()))) return Abandon("it is no record file");
    if (rest.size() < records::kMagic.size()) return;
    if (!rest.starts_with(records::kMagic)) {
      return Abandon("another release of racegate's runtime wrote it; link the program again");
    }
    rest.remove_prefix(records::kMagic.size());
    began_ = true;
  }
  DecodeRecords(rest, tests);
  pending_.erase(0, pending_.size() - rest.size());
}

std::vector<Finding> ProcessDecoder::TakeNews() {
  const std::span<const Finding> all = report_.findings;
  const size_t ripe = ended() ? all.size() : seen_;
  std::set<std::string_view> fingerprints;
  for (const Finding& finding : all.subspan(announced_, ripe - announced_)) {
    if (finding.status == Status::kFailing) fingerprints.insert(finding.fingerprint);
  }
  Report news;
  for (const Finding& finding : all.subspan(announced_)) {
    if (fingerprints.contains(finding.fingerprint)) news.findings.push_back(finding);
  }
  announced_ = ripe;
  seen_ = all.size();
  JoinCopies(news.findings);
  for (Finding& finding : news.findings) suppressions_.Apply(finding);
  Merger merger;
  merger.Add(std::move(news));
  return merger.Finish().findings;
}

void ProcessDecoder::DecodeRecords(std::string_view& bytes, std::vector<std::string>& tests) {
  while (!bytes.empty()) {
    std::string_view rest = bytes;
    const std::optional<uint64_t> type = TakeNumber(rest);
    const std::optional<uint64_t> length = TakeNumber(rest);
    if (!type || !length) {
      if (bytes.size() >= kMaxRecordHeadBytes) Abandon("it is damaged");
      return;
    }
    if (*length > records::kMaxRecordBytes) return Abandon("a record is larger than 16 MiB");
    if (*type == 0 || *type > UINT8_MAX) return Abandon("it is damaged");
    if (*length > rest.size()) return;
    Decode(static_cast<Type>(*type), Fields(rest.substr(0, *length), damaged_), tests);
    bytes = rest.substr(*length);
  }
}

void ProcessDecoder::Abandon(std::string cause) {
  if (abandoned_.empty()) abandoned_ = std::move(cause);
}

void ProcessDecoder::Decode(Type type, const Fields& record, std::vector<std::string>& tests) {
  Checked& checked = report_.checked;
  switch (type) {
    case Type::kProcess:
      pid_ = static_cast<int>(std::min<uint64_t>(record.Number(Tag::kPid), INT32_MAX));
      process_ = ReadProcess(record);
      return;
    case Type::kModule:
      return DecodeModule(record);
    case Type::kStack:
      return addresses_.AddStack(record.Number(Tag::kId), record.Packed(Tag::kFrames));
    case Type::kJitMethod:
      return addresses_.AddJitMethod(record.Number(Tag::kBegin), record.Number(Tag::kEnd),
                                     record.Text(Tag::kName), record.Text(Tag::kPath));
    case Type::kGeneratedCode: {
      const std::vector<uint64_t> pairs = record.Packed(Tag::kInstructions);
      for (size_t i = 0; i + 1 < pairs.size(); i += 2) {
        addresses_.AddGeneratedInstruction(record.Number(Tag::kBegin) + pairs[i],
                                           static_cast<uint32_t>(pairs[i + 1]));
      }
      return;
    }
    case Type::kChecked:
      checked.coverage.insert(record.Choice(Tag::kCoverage, Coverage::kPatched));
      checked.coverage.erase(Coverage::kNone);
      return;
    case Type::kRepeat:
      if (const auto race = race_indexes_.find(record.Number(Tag::kId));
          race != race_indexes_.end()) {
        Finding& finding = report_.findings[race->second];
        finding.count = std::max(finding.count, record.Number(Tag::kCount));
        if (std::optional<Race>& known = finding.occurrences[0].race)
          ReadRepeat(record, addresses_, *known);
      }
      return;
    case Type::kNotifiedSite:
      return notified_stacks_.push_back(record.Number(Tag::kStack));
    case Type::kUncheckedCall:
      return DecodeUncheckedCall(record);
    case Type::kDescribedCode:
      described_code_.insert(CodeName(ReadUncheckedCode(record, addresses_)));
      return;
    case Type::kSystemArchive:
      coverages_.try_emplace(record.Text(Tag::kText), Coverage::kNone);
      return;
    case Type::kUnsanitized:
      return DecodeUnsanitized(record);
    case Type::kTest:
      if (TestName test = ReadTest(record, process_); !test.name.empty()) {
        checked.tests.insert(test.name);
        checked.frameworks.insert(test.framework);
        tests.push_back(std::move(test.name));
      }
      return;
    case Type::kSuppressions:
      return suppressions_.Add(record.Text(Tag::kName), record.Text(Tag::kPath),
                               record.Bytes(Tag::kText), report_);
    case Type::kCoveredCode:
      return covered_code_.Read(record, addresses_);
    case Type::kKernel:
      checked.kernels[record.Text(Tag::kName)] = {record.Number(Tag::kLaunches),
                                                  record.Number(Tag::kWindows),
                                                  record.Number(Tag::kMostWindows)};
      return;
    case Type::kSchedule:
      return ReadSchedule(record, addresses_, scheduled_);
    case Type::kChoices: {
      // A test that runs twice has the choices of both.
      TestChoices& choices = scheduled_.choices[record.Text(Tag::kTest)];
      choices.count += record.Number(Tag::kCount);
      llvm::append_range(choices.listed, record.Packed(Tag::kChoices));
      choices.asked_processors |= record.Number(Tag::kAskedProcessors) != 0;
      return;
    }
    case Type::kEnd:
      return DecodeEnd(record);
    case Type::kResumed:
      ended_ = false;
      return;
    case Type::kRace:
    case Type::kLockCycle:
    case Type::kLockEdge:
    case Type::kDeadlock:
    case Type::kMisuse:
    case Type::kUnseen:
    case Type::kLoss:
    case Type::kNote:
    case Type::kThreadState:
      return DecodeFinding(type, record);
  }
  damaged_ = true;  // An unknown record may be a finding.
}

void ProcessDecoder::DecodeFinding(Type type, const Fields& record) {
  const bool damaged_before = std::exchange(damaged_, false);
  Occurrence occurrence = ReadOccurrence(type, record, process_, addresses_);
  const bool whole = !damaged_;
  damaged_ |= damaged_before;
  if (!whole) return;

  if (type == Type::kThreadState) {
    stopped_threads_.command = occurrence.command;
    if (!occurrence.test.empty()) stopped_threads_.test = occurrence.test;
    for (ThreadState& state : occurrence.threads) {
      stopped_threads_.threads.push_back(std::move(state));
    }
    return;
  }
  if (type == Type::kLockEdge) {
    for (Edge& edge : occurrence.cycle) {
      if (edge.test.empty()) edge.test = occurrence.command;
      if (edge_counts_[{edge.held.key, edge.wanted.key}]++ < kTestsPerEdge) {
        report_.lock_edges.push_back(std::move(edge));
      }
    }
    return;
  }
  if (occurrence.standstill) DropIdleThreads(occurrence.threads);
  const Kind kind = KindOf(type, occurrence);
  Finding finding = MakeFinding(kind, std::move(occurrence), record.Text(Tag::kText));
  finding.count = std::max<uint64_t>(record.Number(Tag::kCount), 1);
  if (type == Type::kRace) race_indexes_[record.Number(Tag::kId)] = report_.findings.size();
  report_.findings.push_back(std::move(finding));
}

void ProcessDecoder::DecodeUncheckedCall(const Fields& record) {
  UncheckedCode callee = ReadUncheckedCode(record, addresses_);
  if (IsTestFramework(callee)) return;
  Occurrence occurrence = ReadOccurrence(Type::kUncheckedCall, record, process_, addresses_);
  for (Event& event : occurrence.events) event.text = record.Text(Tag::kText);
  occurrence.callee = std::move(callee);
  report_.findings.push_back(MakeUncheckedFinding(std::move(occurrence)));
}

void ProcessDecoder::DecodeUnsanitized(const Fields& record) {
  const Stack stack = addresses_.FindStack(record.Number(Tag::kStack)).value_or(Stack());
  if (stack.empty()) return;
  const Frame& frame = *stack.frames().back();  // The others are inlined into it.
  report_.checked.unsanitized.insert(frame.function.empty() ? Location(frame) : frame.function);
}

void ProcessDecoder::DecodeModule(const Fields& record) {
  const std::string_view recorded_path = record.Bytes(Tag::kPath);
  const std::string path(recorded_path.empty() ? process_.executable : recorded_path);
  addresses_.AddModule(record.Number(Tag::kBegin),
                       {path, std::string(record.Bytes(Tag::kBuildId)), process_.processor,
                        record.Number(Tag::kAddress), record.Number(Tag::kEnd)});
  // A module is recorded again as more is learnt about it.
  const Coverage coverage = record.Choice(Tag::kCoverage, Coverage::kPatched);
  Coverage& known = coverages_[path];
  if (Least(known, coverage) == known) known = coverage;
}

void ProcessDecoder::DecodeEnd(const Fields& record) {
  ended_ = true;
  ending_ = record.Choice(Tag::kEnding, records::Ending::kStopped);
  Checked& checked = report_.checked;
  checked.threads = checked.most_threads = record.Number(Tag::kThreads);
  checked.accesses = record.Number(Tag::kAccesses);
  checked.synchronizations = record.Number(Tag::kSyncs);
  checked.notifications = record.Number(Tag::kNotifications);
}

// Drops the excused cycles whose locks are also in a finding, and the unseen accesses that a
// notification describes: one in the same function, in its caller, or in a helper that it calls.
// Unchecked code may also send its own.
void ProcessDecoder::DropCoveredNotes() {
  std::set<std::set<std::pair<uint64_t, uint64_t>>> failing_cycles;
  bool any_unseen = false;
  for (const Finding& finding : report_.findings) {
    any_unseen |= finding.kind == Kind::kUnseen;
    if (finding.kind == Kind::kLockOrder && finding.status == Status::kFailing) {
      failing_cycles.insert(LocksOf(finding));
    }
  }
  std::set<std::string> notifiers;
  std::set<std::string> their_callers;
  for (size_t i = 0; any_unseen && i < notified_stacks_.size(); ++i) {
    const std::vector<std::string> functions =
        NearestFunctions(addresses_.FindStack(notified_stacks_[i]).value_or(Stack()));
    if (functions.empty()) continue;
    notifiers.insert(functions.front());
    their_callers.insert(functions.back());
  }
  std::erase_if(report_.findings, [&](const Finding& finding) {
    if (finding.kind == Kind::kLockOrder) {
      return finding.status == Status::kNote && failing_cycles.contains(LocksOf(finding));
    }
    if (finding.occurrences[0].callee && described_code_.contains(finding.text)) return true;
    const std::vector<Event>& events = finding.occurrences[0].events;
    if (finding.kind != Kind::kUnseen || events.empty()) return false;
    const std::vector<std::string> functions = NearestFunctions(events[0].stack);
    return !functions.empty() &&
           (notifiers.contains(functions.front()) || notifiers.contains(functions.back()) ||
            their_callers.contains(functions.front()));
  });
}

std::string ProcessDecoder::Name() const {
  return process_.executable.empty() ? "a process" : FileName(process_.executable);
}

Report ProcessDecoder::Finish() {
  DropCoveredNotes();
  JoinCopies(report_.findings);
  for (Finding& finding : report_.findings) suppressions_.Apply(finding);
  if (!stopped_threads_.threads.empty()) {
    report_.findings.push_back(MakeFinding(Kind::kRemark, std::move(stopped_threads_),
                                           Name() + " was stopped with its threads here."));
  }
  const auto lose = [&](const std::string& text) {
    Occurrence occurrence;
    occurrence.command = RerunCommand(process_);
    report_.findings.push_back(MakeFinding(Kind::kLoss, std::move(occurrence), text));
  };
  if (!abandoned_.empty()) {
    lose("The record file of " + Name() + " could not be read to its end: " + abandoned_ + ".");
  } else if (damaged_) {
    lose("The record file of " + Name() + " is damaged: some records could not be read.");
  } else if (!ended()) {
    lose("The records of " + Name() +
         " are cut off, so its last work was not checked: it was killed, it is still running, or "
         "the disk is full.");
  } else if (ending_ == records::Ending::kDeadlock && scheduled_.deviation_count == 0) {
    // A suppression or a baseline may hide the deadlock, but not this. After a schedule that is not
    // the usual one, others do that work.
    lose(Name() + " was ended by a deadlock, so the rest of its work never ran.");
  }
  for (const auto& [path, coverage] : coverages_) {
    Coverage& known = report_.checked.modules.try_emplace(FileName(path), coverage).first->second;
    known = Least(known, coverage);
  }
  if (scheduled_.trace != 0) {
    scheduled_.program = Name();
    scheduled_.command = RerunCommand(process_);
    scheduled_.deadlocked = ending_ == records::Ending::kDeadlock;
    for (const Finding& finding : report_.findings)
      scheduled_.fingerprints.insert(finding.fingerprint);
    report_.scheduled.push_back(std::move(scheduled_));
  }
  if (report_.checked.tests.empty() && !process_.outer_test.name.empty()) {
    report_.checked.tests.insert(process_.outer_test.name);
    report_.checked.frameworks.insert(process_.outer_test.framework);
  }
  report_.parallel_coverage = std::exchange(covered_code_, {}).Result();
  if (report_.checked.coverage.empty()) {
    report_.checked = {};
  } else {
    report_.checked.processes = 1;
  }
  return std::move(report_);
}

}  // namespace racegate::reports
