#include "reports/sources/address_space.h"

#include <iterator>
#include <utility>

#include "reports/sources/access_text.h"

namespace racegate::reports {
namespace {

template <typename Region>
using Regions = std::map<uint64_t, std::shared_ptr<const Region>>;

template <typename Region>
void Replace(Regions<Region>& regions, uint64_t begin, Region region) {
  if (region.end <= begin) return;
  auto first = regions.lower_bound(begin);
  if (first != regions.begin() && std::prev(first)->second->end > begin) --first;
  regions.erase(first, regions.lower_bound(region.end));
  regions.emplace(begin, std::make_shared<const Region>(std::move(region)));
}

template <typename Region>
const typename Regions<Region>::value_type* Containing(const Regions<Region>& regions,
                                                       uint64_t address) {
  const auto next = regions.upper_bound(address);
  if (next == regions.begin() || std::prev(next)->second->end <= address) return nullptr;
  return &*std::prev(next);
}

// The runtime's other entry points are its own business.
bool IsInterceptedCall(const Frame& frame) {
  const std::string& name = frame.function;
  return !name.empty() && name.find("racegate") == std::string::npos &&
         !name.starts_with("__tsan_read") && !name.starts_with("__tsan_write") &&
         !name.starts_with("__tsan_unaligned");
}

}  // namespace

void AddressSpace::AddModule(uint64_t begin, Module module) {
  Replace(modules_, begin, std::move(module));
}

void AddressSpace::AddJitMethod(uint64_t begin, uint64_t end, std::string name, std::string file) {
  Replace(methods_, begin, JitMethod{end, std::move(name), std::move(file)});
}

void AddressSpace::AddGeneratedInstruction(uint64_t address, uint32_t word) {
  uint32_t& known = generated_.try_emplace(address, word).first->second;
  if (known != word) known = 0;
}

void AddressSpace::AddStack(uint64_t id, const std::vector<uint64_t>& return_addresses) {
  LazyStack& stack = stacks_[id] = {};
  for (uint64_t address : return_addresses) {
    if (address == 0) continue;
    const auto* module = Containing(modules_, address - 1);
    stack.calls.push_back({module != nullptr ? module->second : nullptr, address - 1});
  }
}

SharedFrame AddressSpace::GeneratedFrame(uint64_t address) {
  Frame frame;
  frame.offset = address;
  frame.origin = Origin::kLibrary;  // With no name, its caller says more.
  if (const auto* method = Containing(methods_, address)) {
    frame.function = method->second->name;
    frame.file = method->second->file;
    frame.module = "generated code";
    frame.offset = address - method->first;
    frame.origin = Origin::kUser;
    NameByOffset(frame, frame.offset);
  }
  const auto word = generated_.find(address & -kArmInstructionSize);
  if (word != generated_.end() && word->second != 0 && address % kArmInstructionSize != 0) {
    frame.instruction = TextOfAccess(disassembler_.Decode(word->second));
    frame.offset &= -kArmInstructionSize;
  }
  return std::make_shared<const Frame>(std::move(frame));
}

std::optional<Stack> AddressSpace::FindStack(uint64_t id) {
  if (id == 0) return Stack();
  const auto entry = stacks_.find(id);
  if (entry == stacks_.end()) return std::nullopt;
  LazyStack& stack = entry->second;
  if (stack.symbolized) return stack.symbolized;

  std::vector<SharedFrame> frames;
  SharedFrame entry_point;  // The outermost so far of a run of the runtime's frames.
  for (const Call& call : std::exchange(stack.calls, {})) {
    // A JIT may announce code that lies in a module's data.
    const bool generated = !call.module || Containing(methods_, call.address) != nullptr;
    for (SharedFrame& frame :
         generated ? std::vector{GeneratedFrame(call.address)}
                   : symbolizer_.Code(*call.module, call.address - call.module->bias)) {
      if (frame->origin == Origin::kRuntime) {
        entry_point = std::move(frame);
        continue;
      }
      if (entry_point && IsInterceptedCall(*entry_point)) frames.push_back(entry_point);
      entry_point = nullptr;
      frames.push_back(std::move(frame));
    }
  }
  return stack.symbolized = Stack(std::move(frames));
}

std::vector<SharedFrame> AddressSpace::FindLines(uint64_t return_address) {
  const auto* entry = Containing(modules_, return_address - 1);
  if (entry == nullptr) return {};
  const Module& module = *entry->second;
  return symbolizer_.WithoutSources().Code(module, return_address - 1 - module.bias);
}

std::optional<Global> AddressSpace::FindGlobal(uint64_t address) {
  const auto* entry = Containing(modules_, address);
  if (entry == nullptr) return std::nullopt;
  const Module& module = *entry->second;
  std::optional<Global> global = symbolizer_.Data(module, address - module.bias);
  if (global) global->offset += module.bias;
  return global;
}

}  // namespace racegate::reports
