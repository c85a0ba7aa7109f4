#include "reports/readers/covered_code.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "analyzer/records/coverage.h"
#include "llvm/ADT/STLExtras.h"

namespace racegate::reports {
namespace {

using records::Parallelism;
using records::Tag;

// How many of their outermost frames are the same calls.
size_t SharedCalls(const std::vector<SharedFrame>& a, const std::vector<SharedFrame>& b) {
  const auto same = [](const SharedFrame& x, const SharedFrame& y) {
    return std::tie(x->line, x->column, x->function) == std::tie(y->line, y->column, y->function);
  };
  return std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend(), same).first - a.rbegin();
}

}  // namespace

bool CoveredCode::AreParallel(const Witness& a, const Witness& b) {
  const Execution& x = *a.execution;
  const Execution& y = *b.execution;
  const auto follows = [](const Execution& later, const Execution& earlier) {
    const auto known = later.fork_join.find(earlier.slot);
    return known != later.fork_join.end() && known->second >= earlier.time;
  };
  if (x.slot != y.slot && !follows(x, y) && !follows(y, x)) return true;
  return a.in_window && b.in_window && x.tree != 0 && x.tree == y.tree &&
         (x.outermost_window != y.outermost_window ||
          (x.launch == y.launch && x.window != y.window));
}

void CoveredCode::Evidence::Add(bool is_parallel, std::span<const Witness> more) {
  constexpr size_t kMostWitnesses = 256;
  parallel |= is_parallel;
  for (const Witness& witness : more) {
    if (parallel || llvm::is_contained(witnesses, witness)) continue;
    parallel =
        llvm::any_of(witnesses, [&](const Witness& other) { return AreParallel(witness, other); });
    if (witnesses.size() < kMostWitnesses) witnesses.push_back(witness);
  }
  if (parallel) witnesses = {};
}

void CoveredCode::Read(const Fields& record, AddressSpace& addresses) {
  for (std::string_view bytes : record.AllBytes(Tag::kExecution)) {
    std::vector<uint64_t> numbers;
    while (const std::optional<uint64_t> number = TakeNumber(bytes)) numbers.push_back(*number);
    if (!ReadExecution(numbers)) record.MarkDamaged();
  }
  for (const Fields& spots : record.AllNested(Tag::kSpot)) {
    if (!ReadSpots(spots.Text(Tag::kKernel), spots.Packed(Tag::kFrames), addresses))
      record.MarkDamaged();
  }
}

bool CoveredCode::ReadExecution(std::span<const uint64_t> numbers) {
  constexpr size_t kHead = 7;
  if (numbers.size() < kHead || (numbers.size() - kHead) % 2 != 0) return false;
  Execution execution{numbers[1], numbers[2], numbers[3], numbers[4], numbers[5], numbers[6], {}};
  for (size_t i = kHead; i < numbers.size(); i += 2)
    execution.fork_join[numbers[i]] = numbers[i + 1];
  executions_[numbers[0]] = std::make_shared<const Execution>(std::move(execution));
  return true;
}

bool CoveredCode::ReadSpots(const std::string& kernel, std::span<const uint64_t> numbers,
                            AddressSpace& addresses) {
  constexpr size_t kHead = 4;
  while (!numbers.empty()) {
    if (numbers.size() < kHead || numbers[3] > numbers.size() - kHead ||
        numbers[2] > static_cast<uint64_t>(Parallelism::kThreads)) {
      return false;
    }
    const auto parallelism = static_cast<Parallelism>(numbers[2]);
    std::vector<Witness> witnesses;
    for (const uint64_t id : numbers.subspan(kHead, numbers[3])) {
      const auto execution = executions_.find(id);
      if (execution == executions_.end()) return false;
      witnesses.push_back({execution->second, /*in_window=*/true});
    }
    const std::vector<SharedFrame> frames = addresses.FindLines(numbers[0]);
    const size_t inside = frames.size() - SharedCalls(frames, addresses.FindLines(numbers[1]));
    for (const SharedFrame& frame : std::span(frames).first(inside)) {
      Credit("", *frame, parallelism != Parallelism::kNone, witnesses);
      if (!kernel.empty()) Credit(kernel, *frame, parallelism != Parallelism::kNone, witnesses);
    }
    for (Witness& witness : witnesses) witness.in_window = false;
    for (const SharedFrame& frame : std::span(frames).subspan(inside))
      Credit("", *frame, parallelism == Parallelism::kThreads, witnesses);
    numbers = numbers.subspan(kHead + numbers[3]);
  }
  return true;
}

void CoveredCode::Credit(const std::string& kernel, const Frame& frame, bool is_parallel,
                         std::span<const Witness> witnesses) {
  if (frame.origin != Origin::kUser || (frame.function.empty() && frame.line == 0)) return;
  File& file = kernels_[kernel][frame.file];
  Function& function = file.functions[frame.function];
  if (function.module.empty() || frame.module < function.module) function.module = frame.module;
  function.evidence.Add(is_parallel, witnesses);
  if (frame.line == 0) return;
  Evidence& line = file.lines[frame.line];
  line.Add(is_parallel, witnesses);
  function.lines[frame.line] = &line;
}

ParallelCoverage CoveredCode::Result() const {
  ParallelCoverage coverage;
  for (const auto& [kernel, files] : kernels_) {
    for (const auto& [path, file] : files) {
      for (const auto& [name, function] : file.functions) {
        CoveredFunction covered{kernel, path, name, function.module, function.evidence.parallel,
                                {},     {}};
        for (const auto& [line, evidence] : function.lines)
          (evidence->parallel ? covered.parallel_lines : covered.serial_lines).insert(line);
        coverage.insert(coverage.end(), std::move(covered));
      }
    }
  }
  return coverage;
}

}  // namespace racegate::reports
