#include "analyzer/instrument/assembly/a64_footprint.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "analyzer/instrument/assembly/statement.h"

namespace racegate::assembly::a64 {
namespace {

using abi::AtomicOp;
using Kind = Footprint::Kind;

constexpr size_t kNpos = std::string_view::npos;
constexpr int kQuadwordShift = 4;
constexpr int kLookupTableShift = 6;  // zt0

// The log2 of the size that a letter names in a register or an arrangement, or -1.
int RegisterShift(char letter) {
  if (letter == 'w') return 2;
  if (letter == 'x') return 3;
  return static_cast<int>(std::string_view("bhsdq").find(letter));
}

// As RegisterShift, for the letter that ends a mnemonic.
int SuffixShift(std::string_view suffix) {
  return suffix.size() == 1 ? static_cast<int>(std::string_view("bhwdq").find(suffix[0])) : -1;
}

uint32_t RegisterNumber(std::string_view name) {
  name = name.substr(0, name.find('.'));
  return ParseInteger(name.substr(name.empty() ? 0 : 1)).value_or(kRegister31) & 31;
}

// "{ v0.4s, v1.4s }", "{ v0.s }[1]" or "{ z0.d - z3.d }".
struct RegisterList {
  char bank = 0;
  uint32_t count = 0;
  uint32_t lanes = 0;
  int lane_shift = -1;
};

std::optional<RegisterList> ParseList(std::string_view text) {
  const size_t dot = text.find('.');
  if (!ConsumePrefix(text, "{ ") || dot == kNpos || text.starts_with("za")) return std::nullopt;
  std::string_view arrangement = text.substr(dot - 1);
  arrangement = arrangement.substr(0, arrangement.find_first_of(" ,"));
  if (arrangement.empty()) return std::nullopt;
  RegisterList list{.bank = text[0], .lane_shift = RegisterShift(arrangement.back())};
  list.lanes = ParseInteger(arrangement.substr(0, arrangement.size() - 1)).value_or(1) & 31;
  if (const size_t dash = text.find(" - "); dash != kNpos) {
    list.count = (RegisterNumber(text.substr(dash + 3)) - RegisterNumber(text)) % 32 + 1;
  } else {
    list.count = std::count(text.begin(), text.end(), ',') + 1;
  }
  if (list.lane_shift < 0 || list.count > 4) return std::nullopt;
  return list;
}

class Decoder {
 public:
  explicit Decoder(std::string_view instruction) : words_(instruction) {}

  Footprint Run() && {
    result_.kind = Decode();
    return std::move(result_);
  }

 private:
  Kind Decode() {
    std::string_view name = words_.mnemonic;
    if (name.empty()) return Kind::kUnseen;
    if (StartsWithOneOf(name, {"prf", "rprfm"})) return Kind::kNothing;
    const auto memory = std::find_if(words_.operands.begin(), words_.operands.end(),
                                     [](std::string_view text) { return text.starts_with('['); });
    if (memory == words_.operands.end()) return DecodeWithoutAddress();
    if (name == "adr") return Kind::kNothing;  // SVE's, which only computes.
    if (StartsWithOneOf(name, {"cpy", "set"})) return DecodeBulk(name);
    // The linker may rewrite these, and their tables do not change once the program runs.
    if (memory->find(":got") != kNpos || memory->find(":tlsdesc") != kNpos) return Kind::kNothing;
    if (memory == words_.operands.begin() || words_.operands[0].empty() || !ParseAddress(*memory)) {
      return Kind::kUnseen;
    }

    if (ConsumePrefix(name, "cas")) return DecodeCompareSwap(name);
    if (ConsumePrefix(name, "swp")) return DecodeUpdate(name);
    stores_ = ConsumePrefix(name, "st");
    if (!stores_ && !ConsumePrefix(name, "ld")) return Kind::kUnseen;
    request().operation = stores_ ? 1 : 0;  // Right for Access and for AtomicOp.

    if (const std::optional<RegisterList> list = ParseList(words_.operands[0])) {
      return list->bank == 'z' ? DecodeScalable(name, *list) : DecodeStructure(name, *list);
    }
    if (words_.operands[0].starts_with("{za")) return DecodeTileSlice(name);
    for (const std::string_view operation :
         {"add", "clr", "eor", "set", "smax", "smin", "umax", "umin"}) {
      if (ConsumePrefix(name, operation)) return DecodeUpdate(name);
    }
    return DecodeScalar(name);
  }

  Kind DecodeWithoutAddress() {
    const std::string_view name = words_.mnemonic;
    const std::string_view first = words_.operands.empty() ? "" : words_.operands[0];
    if (name == "clrex") return Kind::kClearExclusive;
    if (name == "dmb" || name == "dsb") {
      if (first.starts_with("nsh")) return Kind::kNothing;  // Orders nothing for other cores.
      if (first.starts_with('#')) return Kind::kNothing;    // Reserved, and not to be relied on.
      if (first.ends_with("st")) {
        request().action = Action::kStoreFence;
      } else {
        request().action = Action::kFence;
        request().order = first.ends_with("ld") ? abi::Order::kAcquire : abi::Order::kSeqCst;
      }
      return Kind::kFence;
    }
    if (words_.operands.size() == 2 && !first.empty()) {
      if (name == "dc" && IsOneOf(first, {"zva", "gzva"})) {
        result_.address.base = words_.operands[1];
        request().action = Action::kZeroBlock;
        return Kind::kRequest;
      }
      if (name == "ldr" || name == "ldrsw") {
        if (words_.operands[1].starts_with(":got")) return Kind::kNothing;
        result_.address.label = words_.operands[1];
        return Plain(name == "ldr" ? RegisterShift(first[0]) : 2, 1);
      }
    }
    // A system call may touch anything.
    return IsOneOf(name, {"svc", "hvc", "smc"}) ? Kind::kUnseen : Kind::kNothing;
  }

  // "[x0]", "[x0, #8]!", "[x0, w1, sxtw #2]", "[x0, #1, mul vl]", "[x0, z1.d, lsl #3]" or
  // "[z0.s, x1]". Whatever follows the brackets applies after the access.
  bool ParseAddress(std::string_view text) {
    const std::vector<std::string_view> parts = SplitOperands(text.substr(1, text.rfind(']') - 1));
    if (parts.empty() || parts.size() > 3) return false;
    Address& address = result_.address;
    const std::string_view modifier = parts.size() == 3 ? parts[2] : "";
    if (parts[0].starts_with('z')) {
      SetVectorOffsets(parts[0], parts[0].ends_with(".s") ? "uxtw" : "");
    } else {
      address.base = parts[0];
    }
    if (parts.size() == 1) return true;

    if (const std::optional<int64_t> offset = ParseInteger(parts[1])) {
      address.offset = *offset;
      address.offset_in_vectors = modifier == "mul vl";
      return *offset > -(1 << 16) && *offset < 1 << 16;
    }
    if (parts[1].starts_with('z')) {
      SetVectorOffsets(parts[1], modifier);
    } else if (gathers_) {
      address.base = parts[1];
    } else {
      address.addend = parts[1];
      if (!modifier.empty()) address.addend.append(", ").append(modifier);
    }
    return true;
  }

  void SetVectorOffsets(std::string_view vector, std::string_view modifier) {
    gathers_ = true;
    request().reg = RegisterNumber(vector);
    if (modifier.starts_with("uxtw")) request().extension = Extension::kUnsignedWord;
    if (modifier.starts_with("sxtw")) request().extension = Extension::kSignedWord;
    if (const size_t amount = modifier.find('#'); amount != kNpos) {
      request().scale = ParseInteger(modifier.substr(amount)).value_or(0);
    }
  }

  // "cpyfp [x0]!, [x1]!, x2!" or "setp [x0]!, x1!, x2". A main instruction and an epilogue follow
  // each such prologue, and share its work as the processor pleases. So it speaks for all three.
  Kind DecodeBulk(std::string_view name) {
    const bool copies = name.starts_with("cpy");
    name.remove_prefix(3);
    ConsumePrefix(name, copies ? "f" : "g");
    if (StartsWithOneOf(name, {"m", "e"})) return Kind::kNothing;
    if (!name.starts_with('p') || words_.operands.size() != 3) return Kind::kUnseen;
    const auto register_at = [&](size_t index) {
      std::string_view operand = words_.operands[index];
      ConsumePrefix(operand, "[");
      return operand.substr(0, operand.find_first_of("]!"));
    };
    result_.address.base = register_at(0);
    request() = {.action = Action::kBulk,
                 .operation = static_cast<uint32_t>(abi::Access::kWrite),
                 .count = copies ? RegisterNumber(register_at(1)) : kRegister31,
                 .reg = RegisterNumber(register_at(copies ? 2 : 1))};
    return Kind::kRequest;
  }

  // ld1 to ld4 and st1 to st4: whole registers, one lane of each, or one element replicated.
  Kind DecodeStructure(std::string_view name, const RegisterList& list) {
    if (IsOneOf(name, {"ap1", "l1"})) {
      request().order = OrderOf(!stores_, stores_);
      return Atomic(Kind::kAtomic, list.lane_shift, false);
    }
    if (IsOneOf(name, {"1r", "2r", "3r", "4r"})) return Plain(list.lane_shift, list.count);
    if (!IsOneOf(name, {"1", "2", "3", "4"})) return Kind::kUnseen;
    return Plain(list.lane_shift, list.count * list.lanes);
  }

  Kind DecodeScalable(std::string_view name, const RegisterList& list) {
    std::string_view predicate = words_.operands[1];
    predicate = predicate.substr(0, predicate.find('/'));
    const bool is_counted = predicate.starts_with("pn");
    // Lanes of a first-faulting load count if they are active, whether or not they were loaded.
    if (StartsWithOneOf(name, {"ff", "nf", "nt"})) name.remove_prefix(2);
    if (!ConsumePrefix(name, std::to_string(is_counted ? 1 : list.count))) return Kind::kUnseen;

    if (is_counted) {
      request().reg = RegisterNumber(predicate.substr(1));
    } else {
      request().predicate = RegisterNumber(predicate);
    }
    const int halving = list.lane_shift == kQuadwordShift ? 1 : 0;
    if (halving != 0) request().extension = Extension::kQuadword;
    request().lane_shift = list.lane_shift - halving;
    request().count = list.count;
    request().action = gathers_ ? Action::kGather : Action::kContiguous;
    const int block = ConsumePrefix(name, "rq") ? 16 : ConsumePrefix(name, "ro") ? 32 : 0;
    if (ConsumePrefix(name, "r")) request().action = Action::kBroadcast;
    ConsumePrefix(name, "s");
    const int shift = SuffixShift(name);
    if (shift < halving || shift > list.lane_shift) return Kind::kUnseen;
    request().memory_shift = shift - halving;
    if (block != 0) {
      request().action = Action::kReplicate;
      request().count = block >> shift;
    }
    return gathers_ || is_counted ? Kind::kRequest : Kind::kPredicated;
  }

  // "{za0h.s[w12, 0]}": in memory, a row or a column of a tile is like one vector.
  Kind DecodeTileSlice(std::string_view name) {
    const int shift = SuffixShift(name.substr(name.empty() ? 0 : 1));
    if (shift < 0) return Kind::kUnseen;
    return DecodeScalable(name, {.bank = 'z', .count = 1, .lanes = 1, .lane_shift = shift});
  }

  Kind DecodeScalar(std::string_view name) {
    const std::string_view first = words_.operands[0];
    if (name == "r" && first.starts_with("zt")) return Plain(kLookupTableShift, 1);
    if (name == "r" && first.starts_with("za")) {
      // This also runs outside streaming mode, where a stub would count another vector length.
      request().action = Action::kArrayVector;
      request().count = std::exchange(result_.address.offset, 0);
      result_.address.offset_in_vectors = false;
      return Kind::kRequest;
    }
    if (name == "r" && (first[0] == 'z' || first[0] == 'p')) {
      request().action = Action::kContiguous;
      request().lane_shift = first[0] == 'z' ? 0 : 3;
      return Kind::kWholeRegister;
    }
    if (name == "p" || name == "np") return Plain(RegisterShift(first[0]), 2);
    if (name == "psw") return Plain(2, 2);
    for (const std::string_view form : {"r", "ur", "tr"}) {
      if (ConsumePrefix(name, form)) return Plain(ScalarShift(name, first), 1);
    }

    if (name == (stores_ ? "ilp" : "iapp")) {
      request().order = OrderOf(!stores_, stores_);
      return Atomic(Kind::kAtomic, RegisterShift(first[0]), true);
    }
    const std::string_view ordered = stores_ ? "l" : "a";
    const bool is_ordered = ConsumePrefix(name, ordered) || (!stores_ && ConsumePrefix(name, "la"));
    request().order = OrderOf(is_ordered && !stores_, is_ordered && stores_);
    if (ConsumePrefix(name, "x")) return DecodeExclusive(name);
    if (!is_ordered) return Kind::kUnseen;
    for (const std::string_view form : {"r", "ur", "lr", "pr", "pur"}) {
      if (ConsumePrefix(name, form)) return Atomic(Kind::kAtomic, ScalarShift(name, first), false);
    }
    return Kind::kUnseen;
  }

  Kind DecodeExclusive(std::string_view name) {
    const bool pair = ConsumePrefix(name, "p");
    if (!pair && !ConsumePrefix(name, "r")) return Kind::kUnseen;
    request().operation = static_cast<uint32_t>(AtomicOp::kUpdate);
    if (stores_) {
      request().reg = RegisterNumber(words_.operands[0]);
      // With no status, nothing says that the store happened.
      if (request().reg == kRegister31) request().order = abi::Order::kRelaxed;
    }
    return Atomic(stores_ ? Kind::kStoreExclusive : Kind::kLoadExclusive,
                  ScalarShift(name, words_.operands[stores_ ? 1 : 0]), pair);
  }

  Kind DecodeCompareSwap(std::string_view name) {
    request().reg = RegisterNumber(words_.operands[0]);
    const Kind kind = DecodeUpdate(name, Kind::kCompareSwap);
    request().action = Action::kCompareBegin;
    return kind;
  }

  // `name` is what follows the operation: [p][a][l][b|h]. One that loads into the zero register, as
  // stadd does, has no result: it does not acquire, and dmb ld does not order it.
  Kind DecodeUpdate(std::string_view name, Kind kind = Kind::kAtomic) {
    const bool pair = ConsumePrefix(name, "p");
    const std::string_view result = words_.operands[kind == Kind::kCompareSwap ? 0 : 1];
    const bool has_result = !stores_ && !IsOneOf(result, {"wzr", "xzr"});
    request().count = has_result ? 1 : 0;
    const bool acquires = ConsumePrefix(name, "a") && has_result;
    request().order = OrderOf(acquires, ConsumePrefix(name, "l"));
    request().operation = static_cast<uint32_t>(AtomicOp::kUpdate);
    return Atomic(kind, ScalarShift(name, words_.operands[0]), pair);
  }

  static int ScalarShift(std::string_view suffix, std::string_view data) {
    if (suffix.empty()) return data.empty() ? -1 : RegisterShift(data[0]);
    ConsumePrefix(suffix, "s");
    return SuffixShift(suffix);
  }

  Kind Plain(int shift, uint32_t count) {
    if (shift < 0 || count == 0) return Kind::kUnseen;
    result_.size = count << shift;
    return Kind::kPlain;
  }

  Kind Atomic(Kind kind, int shift, bool pair) {
    if (shift < 0 || (pair && shift == kQuadwordShift)) return Kind::kUnseen;
    request().action = Action::kAtomicBegin;
    request().lane_shift = std::min(shift, kQuadwordShift - 1);
    request().memory_shift = shift + (pair ? 1 : 0);
    result_.size = 1U << request().memory_shift;
    return kind;
  }

  Request& request() { return result_.request; }

  const Words words_;
  Footprint result_;
  bool stores_ = false;
  bool gathers_ = false;
};

}  // namespace

Footprint FootprintOf(std::string_view instruction) { return Decoder(instruction).Run(); }

}  // namespace racegate::assembly::a64
