// One plan, put into effect. For use inside a Scope, by one thread at a time.

#ifndef RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_PIECE_H_
#define RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_PIECE_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "analyzer/base/containers.h"
#include "analyzer/records/patching.h"
#include "analyzer/runtime/machine_code/hot_copy.h"
#include "analyzer/runtime/machine_code/plan.h"
#include "analyzer/runtime/modules/modules.h"

namespace racegate::runtime {

class Piece {
 public:
  // `module` is null for generated code.
  explicit Piece(const Module* module) : module_(module) {}

  // Returns why it cannot be done, in which case no code has changed; or else nothing. The code's
  // pages are left with `protection`.
  std::string_view Install(Plan& plan, int protection);
  // Puts back the instructions that the program has not overwritten since. It may then read them.
  void Uninstall(const std::function<int(uintptr_t address)>& protection_of) const;
  // Only once no thread can be in them.
  void UnmapStubs() const;

  // Gives the code from this instruction on a hot copy, unless it has one or cannot. Returns the
  // new copy, or null.
  const HotCopy* Heat(uintptr_t address, int protection);
  // Leads the patches to their stubs again, for good.
  void Cool(int protection);

  // For generated code: whether the program has written over any of it.
  bool HasChanged() const;
  bool Overlaps(records::CodeRange range) const;

  // The patch whose stub holds the address; null if there is none.
  const records::Patch* PatchOfStub(uintptr_t address) const;
  // Null if that instruction has none.
  const records::Patch* PatchAt(uintptr_t address) const;
  uintptr_t SiteOf(const records::Patch& patch) const { return base_ + patch.offset; }
  uintptr_t StubOf(const records::Patch& patch) const { return stubs_.begin + patch.stub; }
  bool LeadsToStub(const records::Patch& patch) const;
  // Where one of the program's instructions has moved from. Any other address stays as it is.
  uintptr_t OriginalOf(uintptr_t address) const;

  const Module* module() const { return module_; }
  records::CodeRange stubs() const { return stubs_; }
  std::span<const HotCopy> copies() const { return copies_; }
  std::span<const records::CodeRange> runs() const { return runs_; }
  std::span<const records::Root> exits() const { return exits_; }

 private:
  std::string_view PlaceStubs(Plan& plan);
  std::string_view WriteBranches(int protection);
  uint32_t BranchFor(const records::Patch& patch) const;
  void Redirect(const HotCopy& copy, int protection, bool to_copy) const;

  const Module* module_;
  uintptr_t base_ = 0;
  records::CodeRange stubs_{};
  base::Vector<records::CodeRange> runs_;
  base::Vector<records::Patch> patches_;
  base::Vector<records::Root> exits_;
  base::Vector<HotCopy> copies_;
  bool is_constant_ = false;  // Only such code is copied.
  bool has_room_ = true;      // For another copy.
  base::String snapshot_;     // Of generated code's runs, once patched.
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_PIECE_H_
