// All that is patched in the process, and all that may yet be. For use inside a Scope, by one
// thread at a time.

#ifndef RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_PATCHED_CODE_H_
#define RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_PATCHED_CODE_H_

#include <cstdint>
#include <string_view>

#include "analyzer/base/containers.h"
#include "analyzer/records/patching.h"
#include "analyzer/runtime/machine_code/machine_code.h"
#include "analyzer/runtime/machine_code/piece.h"
#include "analyzer/runtime/machine_code/plan.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

class PatchedCode {
 public:
  // Does nothing for a module that it has seen.
  void AddModule(Thread& thread, Module& module);
  // For a module that has assembly at this address, even a system library. Unless that is patched,
  // now or before, it is a gap.
  void RequireAssembly(Thread& thread, Module& module, uintptr_t address);
  bool HasSeen(const Module& module) const { return modules_.contains(&module); }
  void DropUnloadedModules();

  // Generated code.
  void BeforeProtecting(records::CodeRange pages, int protection);
  void AfterProtecting(records::CodeRange pages, int protection);

  Patched PatchFrom(records::Root root);

  // The patched instruction here runs often.
  void Heat(uintptr_t address);
  // The program is about to make these pages of a module's code writable.
  void BeforeWriting(records::CodeRange pages);

  // Null unless the address is in a stub or a hot copy.
  const Piece* PieceOfStub(uintptr_t address) const;

 private:
  // Where code is to be checked, once it is known to be code.
  struct Territory {
    uintptr_t end;
    Module* module;  // Null for generated code.
    int protection;
  };
  struct Run {
    uintptr_t end;
    Piece* piece;
  };

  // Returns why it cannot be done, or else nothing.
  base::String PatchModule(Thread& thread, Module& module);
  // Returns null if it cannot be patched.
  Piece* PieceAt(records::Root root);
  Piece* Discover(records::Root root);
  Piece* Install(Plan& plan, const Module* module, int protection, std::string_view& failure);
  // Also takes the patches out of all generated code that branches straight to it.
  void Uninstall(Piece& piece);
  void Forget(Piece& piece);
  void RemoveGenerated(records::CodeRange pages);
  int ProtectionAt(uintptr_t address) const;

  base::HashSet<const Module*> modules_;
  // Each of these is by the first address, and has no overlaps.
  base::OrderedMap<uintptr_t, Territory> territories_;
  base::OrderedMap<uintptr_t, Run> runs_;
  base::OrderedMap<uintptr_t, Run> stubs_;
  base::HashSet<Piece*> pieces_;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_PATCHED_CODE_H_
