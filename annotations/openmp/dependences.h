// The order that `depend` clauses put among sibling tasks, and among a loop's iterations.

#ifndef RACEGATE_ANNOTATIONS_OPENMP_DEPENDENCES_H_
#define RACEGATE_ANNOTATIONS_OPENMP_DEPENDENCES_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <span>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "annotations/openmp/ompt.h"
#include "annotations/support/signal.h"

namespace racegate::annotations::openmp {

// One task's clauses. A task starts after every finished sibling that conflicts with it: those are
// exactly its predecessors, since a later sibling that conflicts cannot have started.
class TaskDependences {
 public:
  void AcquireAtStart() const;
  void ReleaseAtEnd() const;

  // Counts the task in, with 1, or out, with -1.
  void CountUnfinished(int change) const;
  // For a taskwait, which is not counted itself.
  bool HasUnfinishedPredecessors() const;

 private:
  friend class SiblingDependences;

  enum Use : uint8_t { kRead, kSet, kWrite, kUses };
  // The tasks that name it, by their use.
  struct Variable {
    std::array<Signal, kUses> finished;
    std::array<std::atomic<int>, kUses> unfinished{};
  };
  struct Clause {
    std::shared_ptr<Variable> variable;
    Use use;
  };

  // Calls visit(variable, use) for the uses of other tasks that conflict with a clause.
  template <typename Visitor>
  void ForEachConflict(const Visitor& visit) const;

  base::Vector<Clause> clauses_;
};

// The variables that a task's children name. Only that task uses it.
class SiblingDependences {
 public:
  TaskDependences Add(std::span<const Dependence> dependences);
  // For when all the children have finished.
  void Clear();

 private:
  base::HashMap<uint64_t, std::shared_ptr<TaskDependences::Variable>> variables_;
};

// The iterations of a team's loops that have passed `ordered depend(source)`.
class Iterations {
 public:
  const Signal& Find(std::span<const Dependence> indices);

 private:
  base::SpinLock lock_;
  base::HashMap<uint64_t, Signal> signals_;
};

}  // namespace racegate::annotations::openmp

#endif  // RACEGATE_ANNOTATIONS_OPENMP_DEPENDENCES_H_
