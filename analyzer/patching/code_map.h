// Which words of an image are surely code.
//
// Data must never be patched, so a word counts only if a mapping symbol says that it is code, if it
// lies in a function of the unwind tables that holds no data, or if control reaches it from such a
// word or from a function's entry. What is left may still be reached by a branch to a register. The
// process then asks again, with that branch's target as the root.

#ifndef RACEGATE_ANALYZER_PATCHING_CODE_MAP_H_
#define RACEGATE_ANALYZER_PATCHING_CODE_MAP_H_

#include <cstdint>
#include <vector>

#include "analyzer/patching/decoder.h"
#include "analyzer/patching/image.h"
#include "analyzer/records/patching.h"

namespace racegate::patching {

class CodeMap {
 public:
  enum Mark : uint16_t {
    kOpen = 1 << 0,  // Selected, and neither instrumented nor an outline atomic.
    kCode = 1 << 1,
    kData = 1 << 2,          // By a symbol.
    kLiteral = 1 << 3,       // A literal load reads it.
    kAddressTaken = 1 << 4,  // For some other use than a compiler's jump table.
    kEntry = 1 << 5,         // x30 is a return address on arrival.
    kCompiled = 1 << 6,      // In a function of the unwind tables.
    kAllKnown = 1 << 7,      // All of that function is code.
    kMarkedCode = 1 << 8,    // By a mapping symbol.
    // These are set by MarkFrames.
    kHasCaller = 1 << 9,  // x30 holds the function's return address.
    kPrivate = 1 << 10,   // It accesses stack memory of which no other thread can know.
    kAssembly = 1 << 11,  // `racegate cc` assembled it. It is never kCompiled.
    kHasFrame = 1 << 12,  // In a function whose instrumentation keeps its shadow frame.
    // Unless it synchronizes, it needs no stub: its instrumentation announces it, or is not to.
    kAnnounced = 1 << 13,
    kAddressRead = 1 << 14,  // Code that takes its address then loads through it.
  };

  // Without a root, it starts from all the evidence that the image has.
  CodeMap(const Image& image, Decoder& decoder, CodeRange covered, const records::Root* root);

  const Image& image() const { return image_; }
  CodeRange covered() const { return covered_; }
  // The targets of direct branches that lie outside what is covered.
  const std::vector<records::Root>& exits() const { return exits_; }

  // Whether it has any of these marks.
  bool Has(uint64_t address, unsigned marks) const {
    return covered_.Contains(address) && (marks_[IndexOf(address)] & marks) != 0;
  }
  void Set(uint64_t address, unsigned marks) {
    if (covered_.Contains(address)) marks_[IndexOf(address)] |= marks;
  }
  void Clear(uint64_t address, unsigned marks) {
    if (covered_.Contains(address)) marks_[IndexOf(address)] &= ~marks;
  }
  const Instruction& At(uint64_t address) const { return decoder_.Decode(image_.WordAt(address)); }

  // Whether the `br` here goes through a table of distances from a label, as compilers write it.
  bool IsTableJump(uint64_t address) const;

 private:
  size_t IndexOf(uint64_t address) const {
    return (address - covered_.begin) / records::kInstructionBytes;
  }
  template <typename Visitor>
  void ForEachWord(CodeRange range, const Visitor& visit) const;

  void Open();
  void Close(CodeRange range);
  void StartFromEvidence();
  void Reach(uint64_t address, bool is_entry);
  void Follow();
  void Walk(uint64_t address);
  void NoteAddressesIn(uint64_t address);
  void NoteTaken(uint64_t taken, uint32_t holder, uint64_t from);
  bool MayReturnTo(uint64_t address) const;
  bool ContinuesAsCode(uint64_t address) const;
  bool MayReadReturnAddress(uint64_t callee) const;
  bool LeavesFunction(uint64_t address) const;
  bool IsWholeFunction(uint64_t entry) const;
  template <typename Predicate>
  bool HoldsOnEveryPath(uint64_t start, const Predicate& holds) const;
  bool HoldsOnlyCode(const Function& function) const;

  const Image& image_;
  Decoder& decoder_;
  CodeRange covered_;
  std::vector<uint16_t> marks_;
  std::vector<records::Root> exits_;
  std::vector<uint64_t> reached_;
  std::vector<uint64_t> after_calls_;  // These wait until as much as can be is known to be data.
};

}  // namespace racegate::patching

#endif  // RACEGATE_ANALYZER_PATCHING_CODE_MAP_H_
