// Asks `racegate run` for a plan of analyzer/records/patching.h. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_PLAN_H_
#define RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_PLAN_H_

#include <cstddef>
#include <cstdint>

#include "analyzer/base/containers.h"
#include "analyzer/records/patching.h"
#include "analyzer/runtime/modules/modules.h"

namespace racegate::runtime {

enum class PatchScope : uint8_t { kNothing, kAllButSystem, kSystemToo };

// Looks for the supervisor, once. It needs no Scope.
PatchScope FindPatchScope();
// If there is none, each question from now on goes to a `racegate` that is started for it.
void PlanEvenWithoutSupervisor();

// No descriptor outlasts it, since the program may close that or count on its number.
class Plan {
 public:
  // `module` is null for generated code. The question has the process's addresses, and so has the
  // plan, but for its stubs.
  Plan(const Module* module, records::Root root, records::CodeRange window);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan();

  // They come last, so that they can go straight to where they will run.
  bool ReadStubs(void* destination) { return Read(destination, header.stubs_size); }

  const uintptr_t bias;
  records::PlanHeader header{};
  base::String names;
  base::Vector<records::CodeRange> selected;
  base::Vector<records::CodeRange> runs;
  base::Vector<records::Patch> patches;
  base::Vector<uint32_t> fixups;
  base::Vector<records::Root> exits;
  base::Vector<records::ImportSlot> slots;

 private:
  // Returns a descriptor that leads to it.
  long StartPlanner();
  bool Ask(const Module* module, records::Root root, records::CodeRange window);
  bool ReadTables();
  bool Read(void* destination, size_t size);
  bool Write(const void* source, size_t size);

  long planner_ = -1;  // A child process.
  const long peer_;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_PLAN_H_
