#include "reports/sources/code_digests.h"

#include <algorithm>
#include <string_view>

#include "llvm/Support/Endian.h"
#include "llvm/Support/MathExtras.h"
#include "reports/sources/stable_hash.h"

namespace racegate::reports {
namespace {

constexpr uint64_t kWordSize = 4;
constexpr uint32_t kNop = 0xd503201f;

uint32_t WordAt(std::string_view bytes, uint64_t at) {
  return llvm::support::endian::read32le(bytes.substr(at).data());
}

bool IsAdrOrAdrp(uint32_t word) { return (word & 0x1f000000) == 0x10000000; }
bool ReadsThreadPointer(uint32_t word) { return (word & ~31U) == 0xd53bd040; }
bool IsLiteralLoad(uint32_t word) { return (word & 0x3b000000) == 0x18000000; }
bool IsJumpOrCall(uint32_t word) { return (word & 0x7c000000) == 0x14000000; }
bool AddsConstant(uint32_t word) { return (word & 0xff800000) == 0x91000000; }
bool AddsPages(uint32_t word) { return (word & 0xffc00000) == 0x91400000; }
// A linker makes this pair, with the upper half first, of a call that finds a thread-local
// variable.
bool MakesThreadOffset(uint32_t word) { return word >> 21 == 0x695 || word >> 21 == 0x794; }
bool AccessesAtConstant(uint32_t word) { return (word & 0x3b000000) == 0x39000000; }
bool EndsFlow(uint32_t word) {
  return (word & 0xfc000000) == 0x14000000 || (word & 0xfe200000) == 0xd6000000;
}

// How far a branch goes, in words; nothing for another instruction.
std::optional<int64_t> DistanceOf(uint32_t word) {
  if (IsJumpOrCall(word)) return llvm::SignExtend64<26>(word);
  if ((word & 0x7e000000) == 0x36000000) return llvm::SignExtend64<14>(word >> 5);
  if ((word & 0x7e000000) == 0x34000000 || (word & 0xff000000) == 0x54000000)
    return llvm::SignExtend64<19>(word >> 5);
  return std::nullopt;
}

// A linker does not only fill in the instructions that make an address. It may replace them, with
// shorter forms or with a jump around an erratum. So they do not count at all.
uint64_t ArmDigest(std::string_view code) {
  uint32_t linked = 0;  // The registers that may hold a part of an address.
  for (uint64_t at = 0; at + kWordSize <= code.size(); at += kWordSize) {
    const uint32_t word = WordAt(code, at);
    if (IsAdrOrAdrp(word) || ReadsThreadPointer(word) || AddsPages(word)) linked |= 1U << word % 32;
  }
  uint64_t digest = code.size();
  for (uint64_t at = 0; at + kWordSize <= code.size(); at += kWordSize) {
    const uint32_t word = WordAt(code, at);
    const std::optional<int64_t> distance = DistanceOf(word);
    const bool leaves = distance && at + *distance * kWordSize >= code.size();
    const bool completes_address =
        (AddsConstant(word) || AccessesAtConstant(word)) && (linked >> (word >> 5) % 32 & 1) != 0;
    if (word == kNop || IsAdrOrAdrp(word) || IsLiteralLoad(word) || MakesThreadOffset(word))
      continue;
    if (!leaves && !completes_address) digest = Mix(digest, at, word);
  }
  return digest;
}

uint64_t DigestOfMnemonics(CodeFile& file, CodeSpan function) {
  uint64_t digest = function.size();
  for (uint64_t at = function.begin; at < function.end;) {
    const std::optional<disassembly::Instruction> instruction = file.InstructionAt(at);
    if (!instruction) break;
    digest = StableHash(instruction->text.substr(0, instruction->text.find('\t')), digest);
    at += instruction->size;
  }
  return digest;
}

}  // namespace

CodeDigests::CodeDigests(CodeFile& file) : file_(file), functions_(file.UnwoundFunctions()) {
  if (!file.is_arm()) return;
  for (CodeSpan rest : file.Sections()) {
    for (const CodeSpan& function : file.UnwoundFunctions()) {
      if (!rest.Contains(function.begin)) continue;
      AddStretches({rest.begin, function.begin});
      rest.begin = function.end;
    }
    AddStretches(rest);
  }
  std::ranges::sort(functions_, {}, &CodeSpan::begin);
}

void CodeDigests::AddStretches(CodeSpan gap) {
  const std::string_view code = file_.BytesFrom(gap.begin).substr(0, gap.size());
  uint64_t begin = 0;
  for (uint64_t at = 0; at + kWordSize <= code.size(); at += kWordSize) {
    const uint32_t word = WordAt(code, at);
    if (at == begin && (word == kNop || word == 0)) {
      begin += kWordSize;
    } else if (EndsFlow(word) || at + 2 * kWordSize > code.size()) {
      functions_.push_back({gap.begin + begin, gap.begin + at + kWordSize});
      begin = at + kWordSize;
    }
  }
}

uint64_t CodeDigests::DigestOf(CodeSpan function) {
  const auto [entry, is_new] = digests_.try_emplace(function.begin);
  if (is_new) {
    entry->second = file_.is_arm()
                        ? ArmDigest(file_.BytesFrom(function.begin).substr(0, function.size()))
                        : DigestOfMnemonics(file_, function);
  }
  return entry->second;
}

std::optional<CodeDigests::Function> CodeDigests::Around(uint64_t offset) {
  const CodeSpan* function = SpanAround(functions_, offset);
  if (function == nullptr) return std::nullopt;
  const uint64_t digest = DigestOf(*function);
  const auto earlier_twins = std::ranges::count_if(functions_, [&](const CodeSpan& other) {
    return other.begin < function->begin && other.size() == function->size() &&
           DigestOf(other) == digest;
  });
  return Function{function->begin, Mix(digest, earlier_twins)};
}

}  // namespace racegate::reports
