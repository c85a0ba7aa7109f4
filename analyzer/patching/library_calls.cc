#include "analyzer/patching/library_calls.h"

#include <cstdlib>
#include <memory>
#include <string>
#include <utility>

#include "analyzer/instrument/assembly/statement.h"
#include "analyzer/patching/branches.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Demangle/Demangle.h"

namespace racegate::patching {
namespace {

using abi::ArgumentUse;
using abi::CxxCall;
using abi::NodeUse;
using assembly::IsOneOf;
using assembly::StartsWithOneOf;
using llvm::StringRef;

// Names have no template arguments, and none of the words that libraries differ in.
struct Signature {
  std::string owner;
  std::string name;
  bool is_constructor = false;
  llvm::SmallVector<std::string> parameters;
};

std::string Shortened(char* demangled) {
  const std::unique_ptr<char, decltype(&std::free)> owned(demangled, std::free);
  std::string text;
  int depth = 0;
  for (StringRef rest = demangled != nullptr ? demangled : ""; !rest.empty();) {
    if (rest.consume_front("std::") || rest.consume_front("__cxx11::") ||
        rest.consume_front("__1::") || rest.consume_front("basic_")) {
      continue;
    }
    const char next = rest.front();
    rest = rest.drop_front();
    if (depth == 0 && (next != '<' || text.starts_with("operator"))) {
      text += next;
    } else {
      depth += next == '<' ? 1 : next == '>' ? -1 : 0;
    }
  }
  return text;
}

std::optional<Signature> SignatureOf(const std::string& mangled) {
  llvm::ItaniumPartialDemangler demangler;
  if (demangler.partialDemangle(mangled.c_str()) || !demangler.isFunction()) return std::nullopt;
  Signature signature{Shortened(demangler.getFunctionDeclContextName(nullptr, nullptr)),
                      Shortened(demangler.getFunctionBaseName(nullptr, nullptr)),
                      false,
                      {}};
  signature.is_constructor = demangler.isCtorOrDtor() && !signature.name.starts_with('~');
  const std::string list = Shortened(demangler.getFunctionParameters(nullptr, nullptr));
  llvm::SmallVector<StringRef> parameters;
  StringRef(list).trim("()").split(parameters, ", ", -1, /*KeepEmpty=*/false);
  for (const StringRef parameter : parameters) signature.parameters.push_back(parameter.str());
  return signature;
}

std::optional<NodeUse> NodeUseOf(const Signature& signature) {
  static constexpr std::pair<std::string_view, NodeUse> kUses[] = {
      {"_Rb_tree_increment", NodeUse::kTreeNext},
      {"_Rb_tree_decrement", NodeUse::kTreePrevious},
      {"_Rb_tree_insert_and_rebalance", NodeUse::kTreeInsert},
      {"_Rb_tree_rebalance_for_erase", NodeUse::kTreeErase},
      {"_M_hook", NodeUse::kListHook},
      {"_M_unhook", NodeUse::kListUnhook},
      {"_M_transfer", NodeUse::kListTransfer},
      {"_M_reverse", NodeUse::kListReverse},
      {"swap", NodeUse::kListSwap},
  };
  if (!signature.name.starts_with("_Rb_tree") && signature.owner != "__detail::_List_node_base")
    return std::nullopt;
  for (const auto& [name, use] : kUses) {
    if (name == signature.name) return use;
  }
  return std::nullopt;
}

// The other members may be given a string that is only half made.
ArgumentUse UseOfString(const Signature& member) {
  const std::string& name = member.name;
  if (member.is_constructor || IsOneOf(name, {"_M_construct", "__init"}))
    return ArgumentUse::kMakesString;
  if (IsOneOf(name, {"append",
                     "assign",
                     "insert",
                     "replace",
                     "erase",
                     "reserve",
                     "resize",
                     "clear",
                     "push_back",
                     "pop_back",
                     "swap",
                     "shrink_to_fit",
                     "operator=",
                     "operator+=",
                     "~string",
                     "_M_append",
                     "_M_assign",
                     "_M_replace",
                     "_M_replace_aux",
                     "_M_mutate",
                     "_M_erase",
                     "__assign_external",
                     "__assign_no_alias",
                     "__grow_by_and_replace"})) {
    return ArgumentUse::kWritesString;
  }
  if (StartsWithOneOf(name, {"compare", "find", "rfind", "substr", "copy"}))
    return ArgumentUse::kReadsString;
  return IsOneOf(name, {"size", "length", "empty", "capacity", "c_str", "data", "operator[]", "at",
                        "begin", "end", "front", "back"})
             ? ArgumentUse::kInspectsString
             : ArgumentUse::kNone;
}

ArgumentUse UseOfThis(const Signature& member) {
  if (member.owner == "string") return UseOfString(member);
  if (member.owner == "ostream" &&
      IsOneOf(member.name, {"operator<<", "_M_insert", "write", "put", "flush"})) {
    return ArgumentUse::kOutputStream;
  }
  return member.owner == "istream" &&
                 IsOneOf(member.name, {"operator>>", "_M_extract", "read", "readsome", "get",
                                       "getline", "ignore", "peek", "putback", "unget"})
             ? ArgumentUse::kInputStream
             : ArgumentUse::kNone;
}

ArgumentUse UseOfParameter(const Signature& signature, size_t index) {
  const auto is = [&](size_t at, std::initializer_list<std::string_view> types) {
    return at < signature.parameters.size() && IsOneOf(signature.parameters[at], types);
  };
  if (is(index, {"string const&"})) return ArgumentUse::kReadsString;
  if (is(index, {"string&", "string&&"})) return ArgumentUse::kWritesString;
  if (is(index, {"istream&"})) return ArgumentUse::kInputStream;
  if (is(index, {"ostream&"})) return ArgumentUse::kOutputStream;
  if (signature.name == "_Hash_bytes" && index == 0) return ArgumentUse::kReadsCounted;
  // A search has a position after its text, and _M_mutate may be given none.
  if (!is(index, {"char const*", "wchar_t const*"}) ||
      signature.name.find("find") != std::string::npos ||
      StartsWithOneOf(signature.name, {"_M_mutate", "__grow_by"})) {
    return ArgumentUse::kNone;
  }
  if (is(index + 1, {"long", "unsigned long"})) return ArgumentUse::kReadsCounted;
  // Two pointers are a range.
  return is(index + 1, {signature.parameters[index]}) ||
                 is(index - 1, {signature.parameters[index]})
             ? ArgumentUse::kNone
             : ArgumentUse::kReadsText;
}

std::optional<CxxCall> DescribeCxxCall(StringRef mangled) {
  if (!StartsWithOneOf(mangled, {"_ZSt", "_ZNS", "_ZNKS"})) return std::nullopt;
  const std::optional<Signature> signature = SignatureOf(mangled.str());
  if (!signature) return std::nullopt;
  if (const std::optional<NodeUse> use = NodeUseOf(*signature))
    return CxxCall{.uses = static_cast<uint32_t>(*use), .is_on_nodes = 1};

  const bool is_member = !IsOneOf(signature->owner, {"std", "__1"});
  llvm::SmallVector<ArgumentUse> uses;
  if (is_member) uses.push_back(UseOfThis(*signature));
  if (is_member ? uses[0] == ArgumentUse::kNone
                : !IsOneOf(signature->name, {"operator<<", "operator>>", "operator+", "getline",
                                             "__ostream_insert", "endl", "flush", "_Hash_bytes"})) {
    return std::nullopt;
  }
  for (size_t i = 0; i < signature->parameters.size(); ++i)
    uses.push_back(UseOfParameter(*signature, i));

  CxxCall call;
  if (mangled.contains("St3__1")) {
    call.library = abi::CxxLibrary::kLibcxx;
  } else if (!mangled.contains("St7__cxx11")) {
    call.library = abi::CxxLibrary::kLibstdcxxOldAbi;
  }
  if (mangled.contains("char_traitsIwE")) call.char_size = sizeof(char32_t);
  for (size_t i = 0; i < uses.size() && i < CxxCall::kMostArguments; ++i)
    call.uses |= static_cast<uint32_t>(uses[i]) << 4 * i;
  return call;
}

}  // namespace

LibraryCall DescribeCall(std::string_view name) {
  using enum LibraryCall::Kind;
  if (StartsWithOneOf(name, {"_Znwm", "_Znam"}) ||
      IsOneOf(name,
              {"malloc", "calloc", "aligned_alloc", "memalign", "valloc", "posix_memalign"})) {
    return {kAllocates, {}};
  }
  if (StartsWithOneOf(name, {"_ZdlPv", "_ZdaPv"}) ||
      IsOneOf(name, {"free", "realloc", "reallocarray"})) {
    return {kReleases, {}};
  }
  if (name == "__cxa_begin_catch") return {kCatches, {}};
  const std::optional<CxxCall> cxx = DescribeCxxCall(name);
  return cxx ? LibraryCall{kCxx, *cxx} : LibraryCall();
}

std::optional<uint64_t> PointerCalledAt(const CodeMap& map, uint64_t branch) {
  // A compiler may move the load out of a loop.
  constexpr uint64_t kReach = 256 * records::kInstructionBytes;
  uint32_t wanted = Field(map.image().WordAt(branch), 5, 5);
  std::optional<uint64_t> offset;
  for (uint64_t at = branch - 4; branch - at < kReach && map.covered().Contains(at); at -= 4) {
    const uint32_t word = map.image().WordAt(at);
    if (Field(word, 0, 5) != wanted || FlowOf(word) != Flow::kOnward) continue;
    if (IsAdrp(word) && offset) {
      const uint64_t pointer = AddressTakenBy(word, at).value_or(0) + *offset;
      return map.image().imports.contains(pointer) ? std::optional(pointer) : std::nullopt;
    }
    if ((word & 0xffe0ffe0) == 0xaa0003e0) {  // mov
      wanted = Field(word, 16, 5);
    } else if ((word & 0xffc00000) == 0xf9400000 && !offset) {  // ldr
      offset = sizeof(uint64_t) * Field(word, 10, 12);
      wanted = Field(word, 5, 5);
    } else if (map.At(at).first == wanted && !map.At(at).Stores()) {
      break;
    }
  }
  return std::nullopt;
}

}  // namespace racegate::patching
