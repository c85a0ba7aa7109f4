#include "analyzer/instrument/assembly/x86_footprint.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "analyzer/abi/abi.h"

namespace racegate::assembly::x86 {
namespace {

using Kind = Footprint::Kind;

constexpr size_t kNpos = std::string_view::npos;

bool Has(std::string_view text, std::string_view part) { return text.find(part) != kNpos; }

Footprint Unseen() { return {.kind = Kind::kUnseen}; }

Footprint Fence(abi::Order order) {
  return {Kind::kFence, {.action = Action::kFence, .operation = static_cast<uint64_t>(order)}};
}

// Of an operand in Intel syntax: memory, or a vector register.
uint32_t SizeOf(std::string_view operand) {
  constexpr std::pair<std::string_view, uint32_t> kSizes[] = {
      {"byte ", 1}, {"word ", 2}, {"dword ", 4}, {"qword ", 8}, {"tbyte ", 10},
      {"mm", 8},    {"xmm", 16},  {"ymm", 32},   {"zmm", 64}};
  for (const auto& [name, size] : kSizes) {
    if (operand.starts_with(name)) return size;
  }
  return 0;
}

uint32_t SizeOfState(std::string_view name) {
  if (StartsWithOneOf(name, {"fxsave", "fxrstor"})) return 512;
  if (IsOneOf(name, {"fnsave", "frstor"})) return 108;
  if (IsOneOf(name, {"fnstenv", "fldenv"})) return 28;
  if (IsOneOf(name, {"ldtilecfg", "sttilecfg"})) return 64;
  return IsOneOf(name, {"sgdt", "sidt"}) ? 10 : 0;
}

uint32_t SizeOfInteger(char letter) {
  const size_t shift = std::string_view("bwdq").find(letter);
  return shift != kNpos ? 1U << shift : 0;
}

// By the last letter of ps, pd, ph and their scalar kin.
uint32_t SizeOfFloat(char letter) { return letter == 'h' ? 2 : letter == 's' ? 4 : 8; }

// The bytes of memory for each bit of the mask. Zero unless the lanes correspond one to one.
uint32_t SizeOfLane(std::string_view name) {
  if (StartsWithOneOf(name, {"vmovdqa", "vmovdqu"}))
    return ParseInteger(name.substr(7)).value_or(0) / 8;
  if (StartsWithOneOf(name, {"vpmovsx", "vpmovzx"})) return SizeOfInteger(name[name.size() - 2]);
  if (name == "vcvtps2ph" || name == "vcvtph2ps") return 2;
  if (StartsWithOneOf(name, {"vpdp", "vdpbf16ps", "vcvtps2", "vcvttps2", "vcvtdq2", "vcvtudq2"}))
    return 4;
  if (StartsWithOneOf(name, {"vpmadd52", "vcvtpd2", "vcvttpd2", "vcvtqq2", "vcvtuqq2"})) return 8;
  if (StartsWithOneOf(
          name, {"vpmov",     "vpadd",    "vpsub",      "vpand",    "vpor",      "vpxor",  "vpmin",
                 "vpmax",     "vpabs",    "vpavg",      "vpcmp",    "vptest",    "vpmull", "vpmulh",
                 "vpternlog", "vpblendm", "vpcompress", "vpexpand", "vpmaskmov", "vpsllv", "vpsrlv",
                 "vpsrav",    "vprol",    "vpror",      "vpopcnt",  "vplzcnt"})) {
    return SizeOfInteger(name.back());
  }
  const bool is_float =
      StartsWithOneOf(name, {"vmovap",   "vmovup",    "vmovss",    "vmovsd",  "vadd",     "vsub",
                             "vmul",     "vdiv",      "vmin",      "vmax",    "vsqrt",    "vfmadd",
                             "vfmsub",   "vfnmadd",   "vfnmsub",   "vand",    "vor",      "vxor",
                             "vcmp",     "vblendm",   "vrcp",      "vrsqrt",  "vscalef",  "vgetexp",
                             "vgetmant", "vrndscale", "vcompress", "vexpand", "vmaskmovp"});
  // Complex numbers pair their halves.
  return is_float && !name.ends_with("cph") && !name.ends_with("csh") ? SizeOfFloat(name.back())
                                                                      : 0;
}

// An instruction in both syntaxes, whose operands are in opposite orders.
class Reader {
 public:
  Reader(const Statement& statement, Prefixes prefixes)
      : prefixes_(prefixes),
        text_(SkipPrefixes(statement.instruction, prefixes_)),
        words_(text_),
        name_(words_.mnemonic),
        att_(SkipPrefixes(statement.att)),
        stores_(statement.stores) {
    // What the instruction shows as a prefix is in its operands too.
    // One that narrows is only padding before an instruction on 64-bit registers.
    const bool is_wide =
        Has(text_, "qword") && !Has(text_, "mm") && !IsOneOf(name_, {"push", "pop", "call", "jmp"});
    prefixes_.changes_operand = prefixes.changes_operand || (prefixes.narrows_operand && !is_wide);
    memory_ = std::ranges::find_if(words_.operands, [](auto each) { return Has(each, "["); }) -
              words_.operands.begin();
  }

  Footprint Read() const {
    if (name_ == "mfence") return Fence(abi::Order::kSeqCst);
    if (name_ == "lfence") return Fence(abi::Order::kAcquire);
    if (name_ == "sfence") return {Kind::kFence, {.action = Action::kStoreFence}};
    if (IsOneOf(name_, {"maskmovq", "maskmovdqu", "vmaskmovdqu"})) return ReadMaskedBytes();
    if (StartsWithOneOf(
            name_, {"xlat", "sysenter", "syscall", "clzero", "xstore", "xcrypt", "xsha", "montmul",
                    "encl", "movdir64b", "enqcmd", "tileload", "tilestore"}) ||
        (name_ == "int" && text_ != "int\t3")) {
      return Unseen();
    }
    if (memory_ == words_.operands.size() ||
        IsOneOf(name_, {"lea", "nop", "ud1", "clwb", "cldemote"}) ||
        StartsWithOneOf(name_, {"prefetch", "clflush", "vgatherpf", "vscatterpf"})) {
      return {};
    }
    if (prefixes_.changes_operand) return Unseen();
    if (const std::optional<StringOp> string = StringOpOf()) return ReadString(*string);
    return ReadOperand();
  }

 private:
  std::string_view Intel() const { return words_.operands[memory_]; }

  // In AT&T syntax, with no mask and no broadcast.
  std::string_view Att(size_t intel_index) const {
    if (intel_index >= att_.operands.size()) return "";
    std::string_view operand = att_.operands[att_.operands.size() - 1 - intel_index];
    ConsumePrefix(operand, "*");
    return Trim(operand.substr(0, operand.find('{')));
  }

  // One syntax may spell out an operand that the other implies.
  std::string_view AttAddress() const {
    for (size_t i = 0; i < att_.operands.size(); ++i) {
      const std::string_view operand = Att(i);
      if (!operand.empty() && !operand.starts_with('$') &&
          (!operand.starts_with('%') || Has(operand, ":"))) {
        return operand;
      }
    }
    return "";
  }

  std::optional<StringOp> StringOpOf() const {
    // movsd and cmpsd are also instructions of SSE.
    if (name_.size() != 5 || SizeOfInteger(name_.back()) == 0 || Has(text_, "xmm")) return {};
    constexpr std::string_view kNames[] = {"movs", "stos", "lods", "cmps", "scas"};
    const auto* found = std::ranges::find(kNames, name_.substr(0, 4));
    if (found == std::end(kNames)) return std::nullopt;
    return static_cast<StringOp>(found - kNames);
  }

  Footprint ReadString(StringOp operation) const {
    if (Has(text_, "[e") || Has(text_, "fs:") || Has(text_, "gs:")) return Unseen();
    return {Kind::kAccess,
            {.size = SizeOf(Intel()),
             .action = Action::kString,
             .operation = static_cast<uint64_t>(operation),
             .repeat = prefixes_.repeat}};
  }

  Footprint ReadMaskedBytes() const {
    if (words_.operands.size() != 2 || prefixes_.changes_operand) return Unseen();
    return {.kind = Kind::kAccess,
            .request = {.writes = 1,
                        .size = 1,
                        .action = Action::kLanes,
                        .lanes = SizeOf(words_.operands[1]),
                        .mask_is_vector = 1},
            .address = "(%RDI)",
            .mask = std::string(Att(1))};
  }

  Footprint ReadOperand() const {
    std::string_view address = AttAddress();
    Footprint footprint{.kind = Kind::kAccess};
    Request& request = footprint.request;
    request.in_thread_block = ConsumePrefix(address, "%fs:") ? 1 : 0;
    if (IsOneOf(address.substr(0, 4), {"%cs:", "%ds:", "%es:", "%ss:"})) address.remove_prefix(4);
    // The loader's constants, and the C library's own part of the thread's block.
    if (Has(address, "@GOT") || Has(address, "@tlscall") || Has(address, "@TLSCALL") ||
        (request.in_thread_block != 0 && ParseInteger(address))) {
      return {};
    }
    if (address.empty() || address.starts_with('%') || name_ == "movabs") return Unseen();
    footprint.address = address;
    request.size = SizeOfState(name_) != 0 ? SizeOfState(name_) : SizeOf(Intel());
    const bool is_atomic =
        prefixes_.locks || name_ == "xchg" || (name_.starts_with("cmp") && name_.ends_with("xadd"));
    request.writes = is_atomic || Writes() ? 1 : 0;
    if (is_atomic) {
      footprint.kind = Kind::kAtomic;
      request.operation = static_cast<uint64_t>(abi::AtomicOp::kUpdate);
    }
    if (IsOneOf(name_, {"bt", "btc", "btr", "bts"}) && Att(1).starts_with('%')) {
      request.indexes_bits = 1;
      footprint.mask = Att(1);
    }
    if (Has(name_, "gather") || Has(name_, "scatter")) return ReadGather(std::move(footprint));
    return Has(text_, "{k") || Has(name_, "maskmov") ? ReadMasked(std::move(footprint)) : footprint;
  }

  // LLVM says that some instructions store because they change other state.
  bool Writes() const {
    if (memory_ != 0 || IsOneOf(name_, {"push", "call", "jmp", "ldtilecfg"}) ||
        Has(name_, "ldmxcsr") || Has(name_, "rstor") || name_.starts_with("fld")) {
      return false;
    }
    return stores_ || Has(name_, "mov") || SizeOfState(name_) != 0;
  }

  std::string MaskRegister() const {
    const size_t open = text_.find("{k");
    return open != kNpos ? "%" + std::string(text_.substr(open + 1, 2)) : "";
  }

  Footprint ReadMasked(Footprint footprint) const {
    // Any lane of the result may come from any part of the operand, so all of it is read.
    if (StartsWithOneOf(name_, {"vperm", "vshuf", "vpshuf", "vpunpck", "vunpck", "vpack", "valign",
                                "vpalignr", "vinsert"})) {
      return footprint;
    }
    Request& request = footprint.request;
    request.mask_is_vector = Has(name_, "maskmov") ? 1 : 0;
    footprint.mask = request.mask_is_vector != 0 ? std::string(Att(1)) : MaskRegister();
    const size_t broadcast = Intel().find("{1to");
    if (broadcast != kNpos) {
      const std::string_view count = Intel().substr(broadcast + 4);
      request.action = Action::kBroadcast;
      request.lanes = ParseInteger(count.substr(0, count.find('}'))).value_or(0);
    } else if (StartsWithOneOf(name_, {"vpbroadcast", "vbroadcasts"}) && request.size != 0) {
      request.action = Action::kBroadcast;
      request.lanes = SizeOf(words_.operands[0]) / request.size;
    } else if (const uint32_t lane = SizeOfLane(name_); lane != 0) {
      request.action =
          Has(name_, "compress") || Has(name_, "expand") ? Action::kPacked : Action::kLanes;
      request.lanes = request.size / lane;
      request.size = lane;
    }
    return request.lanes != 0 ? footprint : Unseen();
  }

  // vpgatherdq, vscatterqps and so on, at "8(%rax,%ymm1,4)".
  Footprint ReadGather(Footprint footprint) const {
    const size_t open = footprint.address.rfind('(');
    if (open == kNpos || words_.operands.size() < 2) return Unseen();
    const std::string inside =
        footprint.address.substr(open + 1, footprint.address.size() - open - 2);
    const std::vector<std::string_view> parts = SplitOperands(inside);
    if (parts.size() < 2 || !parts[1].starts_with('%') || parts[0].starts_with("%e"))
      return Unseen();
    const bool is_integer = name_.starts_with("vp");
    Request& request = footprint.request;
    request.action = Action::kGather;
    request.writes = memory_ == 0 ? 1 : 0;
    request.size = is_integer ? SizeOfInteger(name_.back()) : SizeOfFloat(name_.back());
    request.indices_are_wide = name_[name_.size() - (is_integer ? 2 : 3)] == 'q' ? 1 : 0;
    if (request.size == 0) return Unseen();
    request.lanes =
        std::min<uint64_t>(SizeOf(parts[1].substr(1)) / (4 << request.indices_are_wide),
                           SizeOf(words_.operands[memory_ == 0 ? 1 : 0]) / request.size);
    request.scale = parts.size() > 2 ? ParseInteger(parts[2]).value_or(1) : 1;
    request.mask_is_vector = MaskRegister().empty() ? 1 : 0;
    footprint.mask = request.mask_is_vector != 0 ? std::string(Att(2)) : MaskRegister();
    footprint.indices = parts[1];
    footprint.address.resize(open);
    if (!parts[0].empty()) footprint.address.append("(").append(parts[0]) += ")";
    if (footprint.address.empty()) footprint.address = "0";
    return footprint;
  }

  Prefixes prefixes_;
  const std::string_view text_;
  const Words words_;
  const std::string_view name_;
  const Words att_;
  const bool stores_;
  size_t memory_;  // The index of the first such operand.
};

}  // namespace

std::string_view SkipPrefixes(std::string_view text, Prefixes& prefixes) {
  for (;;) {
    const std::string_view word = text.substr(0, text.find_first_of(" \t\n"));
    if (word == "lock") {
      prefixes.locks = true;
    } else if (word == "rep" || word == "repne") {
      prefixes.repeat = word == "rep" ? Repeat::kWhileEqual : Repeat::kWhileUnequal;
    } else if (word == "data16") {
      prefixes.narrows_operand = true;
    } else if (IsOneOf(word, {"addr32", "rex64", "fs", "gs"})) {
      prefixes.changes_operand = true;
    } else if (!word.starts_with('{') &&
               !IsOneOf(word, {"notrack", "xacquire", "xrelease", "cs", "ds", "es", "ss"})) {
      return text;
    }
    text = Trim(text.substr(word.size()));
  }
}

std::string_view SkipPrefixes(std::string_view text) {
  Prefixes ignored;
  return SkipPrefixes(text, ignored);
}

Footprint FootprintOf(const Statement& statement, Prefixes prefixes) {
  return statement.instruction.empty() ? Unseen() : Reader(statement, prefixes).Read();
}

}  // namespace racegate::assembly::x86
