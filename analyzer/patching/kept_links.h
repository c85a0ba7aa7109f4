// Shadow frames for assembly that keeps its return address in another register while it makes
// calls:
//
//     mov x15, x30
//     bl helper
//     ret x15

#ifndef RACEGATE_ANALYZER_PATCHING_KEPT_LINKS_H_
#define RACEGATE_ANALYZER_PATCHING_KEPT_LINKS_H_

#include <cstdint>
#include <set>

#include "analyzer/patching/code_map.h"
#include "analyzer/patching/stubs.h"

namespace racegate::patching {

class KeptLinks {
 public:
  // Notes such a move, if each way on from it is seen to use the register again to return.
  void Examine(const CodeMap& map, uint64_t address);

  // Returns false if the instruction neither begins nor ends such a frame.
  bool EmitStub(uint64_t address, uint32_t word, Stubs& stubs) const;

 private:
  std::set<uint64_t> beginnings_;
  std::set<uint64_t> endings_;
};

}  // namespace racegate::patching

#endif  // RACEGATE_ANALYZER_PATCHING_KEPT_LINKS_H_
