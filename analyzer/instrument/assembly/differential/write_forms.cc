// Writes samples of every handled form as assembly: one stub for each, and a table named "forms",
// whose rows are the Forms of compare.cc.
//
// With the argument "base" it leaves out the later forms, which Debian's QEMU lacks or which need
// streaming mode. With "later" it writes those, and one sample of each of the others.

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

#include "analyzer/instrument/assembly/a64_footprint.h"
#include "analyzer/instrument/assembly/instruction_table.h"
#include "analyzer/instrument/assembly/statement.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Regex.h"

namespace racegate::assembly {
namespace {

using Kind = a64::Footprint::Kind;

constexpr size_t kCandidatesEach = 96;
constexpr int kSamplesEach = 3;
constexpr int kMaxVectorOffset = 24;
constexpr uint32_t kClearExclusive = 0xd5033f5f;
constexpr uint32_t kZeroBlockAtX7 = 0xd50b7427;

constexpr const char* kLater =
    "^(CPY.*|SET.*|(LD(CLR|SET)|SWP)PA?L?|"                      // Copy and set; 128-bit atomics.
    "(LD|ST)1_MXIPXX_.*|(LDR|STR)_(ZA|TX)|.*_[24]Z(_.*)?|"       // SME, and lists of vectors.
    "GLD1Q|SST1Q|(LD|ST)1[WD]_Q(_IMM)?|(LD|ST)[234]Q(_IMM)?)$";  // SVE with 128-bit lanes.
// RCpc 3, which no QEMU runs.
constexpr const char* kNotEmulated =
    "^(LDAP1|STL1|LDIAPP.*|STILP.*|LDAPR[WX]post|STLR[WX]pre|(LDAP|STL)UR[bhsdq]i)$";

bool IsBulk(const Sample& sample) { return StartsWithOneOf(sample.text, {"cpy", "set"}); }

// Whether a run can show the sample's whole footprint, inside one page.
bool IsObservable(const Sample& sample) {
  if (IsBulk(sample)) return sample.text.find("xzr!") == std::string::npos;
  const size_t open = sample.text.find(" [");
  if (open == std::string::npos) return false;
  const std::string_view text = sample.text;
  const std::vector<std::string_view> address =
      SplitOperands(text.substr(open + 2, text.rfind(']') - open - 2));
  // A load into the zero register leaves no trace, and sp cannot point at the page.
  if (text.substr(0, open).find("zr") != text.npos || address[0] == "sp") return false;
  if ((sample.word & 31) == 31) return false;
  if (const Words words(text); StartsWithOneOf(words.mnemonic, {"ldclrp", "ldsetp", "swpp"}) &&
                               words.operands[0] == words.operands[1]) {
    return false;
  }
  if (address.size() > 1 && address[0].substr(1) == address[1].substr(1)) return false;
  return address.back() != "mul vl" || std::abs(*ParseInteger(address[1])) <= kMaxVectorOffset;
}

// An exclusive needs its partner, and a prologue its two. Returns nothing if the registers do not
// allow one.
std::string CodeOf(const Sample& sample, Kind kind) {
  std::string code = ".inst " + std::to_string(sample.word);
  if (IsBulk(sample)) {
    const uint32_t stage = sample.text.starts_with("cpy") ? 1U << 22 : 1U << 14;
    return code + "; .inst " + std::to_string(sample.word + stage) + "; .inst " +
           std::to_string(sample.word + 2 * stage);
  }
  if (kind == Kind::kLoadExclusive) return code + "; .inst " + std::to_string(kClearExclusive);
  if (kind != Kind::kStoreExclusive) return code;
  const uint32_t status = sample.word >> 16 & 31;
  const bool pair = (sample.word >> 21 & 1) != 0;
  const uint32_t second = sample.word >> 10 & 31;
  if (status == (sample.word >> 5 & 31) || status == (sample.word & 31) || status == second) {
    return "";
  }
  // The same access as a load, into the zero register and the one that the store overwrites.
  const uint32_t load = (sample.word & ~0x7c00U) | 0x5f001f | (pair ? status : 31) << 10;
  return ".inst " + std::to_string(load) + "; " + code;
}

// The hints stand for a load and a store of x30, which must get no hooks.
void Write(const std::string& code, const std::string& text) {
  std::printf(
      ".text\n1: hint #126\n%s\nhint #127\nb StoreMachine\n"
      ".section .rodata\n2: .asciz \"%s\"\n.data\n.xword 1b, 2b\n",
      code.c_str(), text.c_str());
}

int Run(bool wants_later) {
  const llvm::Regex later(kLater);
  const llvm::Regex not_emulated(kNotEmulated);
  std::printf(".data\n.p2align 3\n.globl forms\nforms:\n");
  for (const Opcode& opcode : MemoryOpcodes(kCandidatesEach)) {
    const Sample& first = opcode.samples.at(0);
    const Kind kind = a64::FootprintOf(first.text).kind;
    const bool has_address = first.text.find(" [") != std::string::npos;
    if (kind == Kind::kUnseen || (IsBulk(first) ? kind == Kind::kNothing : !has_address)) continue;
    if (first.text.starts_with("adr") || first.text.starts_with("rprfm")) continue;
    const bool is_later = later.match(opcode.name);
    if (not_emulated.match(opcode.name) || (is_later && !wants_later)) continue;
    const int wanted = is_later == wants_later ? kSamplesEach : 1;
    int written = 0;
    for (const Sample& sample : opcode.samples) {
      const std::string code = IsObservable(sample) ? CodeOf(sample, kind) : "";
      if (!code.empty() && written++ < wanted) Write(code, sample.text);
    }
    if (written == 0) {
      std::fprintf(stderr, "no sample of %s can be observed\n", opcode.name.c_str());
      return 1;
    }
  }
  Write(".inst " + std::to_string(kZeroBlockAtX7), "dc zva, [x7]");
  std::printf(".xword 0, 0\n");
  return 0;
}

}  // namespace
}  // namespace racegate::assembly

int main(int argc, char** argv) {
  return racegate::assembly::Run(argc > 1 && std::string_view(argv[1]) == "later");
}
