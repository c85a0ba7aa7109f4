#include "annotations/openmp/dependences.h"

namespace racegate::annotations::openmp {
namespace {

// Stands for omp_all_memory. Every task with a clause reads it.
constexpr uint64_t kAllMemory = ~uint64_t{0};

}  // namespace

template <typename Visitor>
void TaskDependences::ForEachConflict(const Visitor& visit) const {
  for (const auto& [variable, use] : clauses_) {
    for (const Use other : {kRead, kSet, kWrite}) {
      if (other != use || use == kWrite) visit(*variable, other);
    }
  }
}

void TaskDependences::AcquireAtStart() const {
  ForEachConflict([](const Variable& variable, Use use) { variable.finished[use].Acquire(); });
}

bool TaskDependences::HasUnfinishedPredecessors() const {
  bool found = false;
  ForEachConflict(
      [&](const Variable& variable, Use use) { found |= variable.unfinished[use] > 0; });
  return found;
}

void TaskDependences::CountUnfinished(int change) const {
  for (const auto& [variable, use] : clauses_) variable->unfinished[use] += change;
}

void TaskDependences::ReleaseAtEnd() const {
  for (const auto& [variable, use] : clauses_) variable->finished[use].Release();
}

TaskDependences SiblingDependences::Add(std::span<const Dependence> dependences) {
  TaskDependences task;
  const auto add = [&](uint64_t address, TaskDependences::Use use) {
    auto& variable = variables_[address];
    if (variable == nullptr) variable = base::MakeShared<TaskDependences::Variable>();
    task.clauses_.push_back({variable, use});
  };
  add(kAllMemory, TaskDependences::kRead);
  for (const auto& [address, kind] : dependences) {
    switch (kind) {
      case DependenceKind::kIn:
        add(address, TaskDependences::kRead);
        break;
      case DependenceKind::kInOutSet:
        add(address, TaskDependences::kSet);
        break;
      case DependenceKind::kOutAllMemory:
      case DependenceKind::kInOutAllMemory:
        add(kAllMemory, TaskDependences::kWrite);
        break;
      default:  // The tasks of a mutexinoutset run one at a time too.
        add(address, TaskDependences::kWrite);
    }
  }
  return task;
}

void SiblingDependences::Clear() {
  if (!variables_.empty()) decltype(variables_)().swap(variables_);
}

const Signal& Iterations::Find(std::span<const Dependence> indices) {
  uint64_t key = 0;
  for (const Dependence& index : indices) key = base::Mix(key, index.variable);
  const std::lock_guard guard(lock_);
  return signals_[key];
}

}  // namespace racegate::annotations::openmp
