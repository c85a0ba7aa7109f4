// What the addresses in one process's records mean.

#ifndef RACEGATE_REPORTS_SOURCES_ADDRESS_SPACE_H_
#define RACEGATE_REPORTS_SOURCES_ADDRESS_SPACE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "analyzer/disassembly/disassembler.h"
#include "reports/model/model.h"
#include "reports/sources/symbolizer.h"

namespace racegate::reports {

class AddressSpace {
 public:
  explicit AddressSpace(Symbolizer& symbolizer) : symbolizer_(symbolizer) {}

  // Each replaces those that it overlaps.
  void AddModule(uint64_t begin, Module module);
  void AddJitMethod(uint64_t begin, uint64_t end, std::string name, std::string file);

  // A patched instruction of generated code. A stack does not tell when it was taken, so an address
  // that has held two instructions is shown with neither.
  void AddGeneratedInstruction(uint64_t address, uint32_t word);

  // Binds the return addresses to today's modules. They are symbolized when first used.
  void AddStack(uint64_t id, const std::vector<uint64_t>& return_addresses);

  // Of the runtime's own frames, keeps only the call that it intercepted. Empty for an unknown id.
  std::optional<Stack> FindStack(uint64_t id);

  // The frames of one call, with no source text; none if it is in no module.
  std::vector<SharedFrame> FindLines(uint64_t return_address);

  // The result's offset is an address in the process.
  std::optional<Global> FindGlobal(uint64_t address);

 private:
  struct Call {
    std::shared_ptr<const Module> module;  // Null for generated code.
    uint64_t address;
  };

  struct LazyStack {
    std::vector<Call> calls;
    std::optional<Stack> symbolized;
  };

  struct JitMethod {
    uint64_t end;
    std::string name;
    std::string file;
  };

  SharedFrame GeneratedFrame(uint64_t address);

  Symbolizer& symbolizer_;
  std::map<uint64_t, std::shared_ptr<const Module>> modules_;
  std::map<uint64_t, std::shared_ptr<const JitMethod>> methods_;
  std::unordered_map<uint64_t, LazyStack> stacks_;
  std::unordered_map<uint64_t, uint32_t> generated_;  // 0 is no instruction.
  disassembly::Disassembler disassembler_{disassembly::Processor::kAArch64};
};

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCES_ADDRESS_SPACE_H_
