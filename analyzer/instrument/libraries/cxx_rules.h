// Which functions of libstdc++ and libc++ touch their caller's memory, and how.
//
// Most of it follows from the types. A const object or reference is read, and any other is written.
// A pointer is followed by its count or its end, or else points to a string or to one value. A rule
// gives the rest. A function with no rule touches nothing that is the caller's to protect: it
// synchronizes, or works on what the library shares among threads, such as facets.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_CXX_RULES_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_CXX_RULES_H_

#include <cstdint>

#include "analyzer/abi/cxx_library.h"

namespace racegate::instrument::cxx {

// What the function does to `this`.
enum class Self : uint8_t {
  kAbsent,
  kUntouched,
  kObject,
  kHandle,  // Reads what only opening and closing write.
  kFormat,  // Reads or changes a stream's format or state.
  kStream,
  kBuffer,
  kLibraryBuffer,
  kGetArea,
  kPutArea,
  kResource,
};

// How much is used of what the pointers point to.
enum class Extent : uint8_t {
  kByType,
  kNothing,
  kUpToResult,      // The result begins with a pointer to the end.
  kResult,          // The result is the count.
  kExtracted,       // The stream's gcount().
  kTerminated,      // A string, which is always stored.
  kUnlessItFailed,  // A string, which is stored unless the stream fails.
};

struct Rule {
  const char* pattern;  // Of Signature::name. The first that matches counts.
  Self self = Self::kAbsent;
  Extent extent = Extent::kByType;
  abi::StreamUse use = abi::StreamUse::kInspect;
  // Its body is in a header, and leaves the work to a virtual function that is in the library.
  bool forwards = false;
};

#define RACEGATE_STREAM "(i|o|io)?(f|string|str|span)?stream::"
#define RACEGATE_BUFFER "(stream|file|string|strstream)buf::"

// clang-format off
inline constexpr Rule kRules[] = {
    {"istream::read(some)?", Self::kStream, Extent::kExtracted, abi::StreamUse::kInput},
    {"istream::get(line)?", Self::kStream, Extent::kTerminated, abi::StreamUse::kInput},
    {"istream::(operator>>|_M_extract|ignore|peek|putback|unget)", Self::kStream, Extent::kByType,
     abi::StreamUse::kInput},
    {"ostream::(operator<<|_M_insert|_M_write|write|put)", Self::kStream, Extent::kByType,
     abi::StreamUse::kOutput},
    {"[io]stream::(seek.|tell.|sync|flush)", Self::kStream, Extent::kByType,
     abi::StreamUse::kControl},
    {"[io]stream::sentry::constructor", Self::kUntouched},
    {"operator>>|__istream_extract", Self::kAbsent, Extent::kUnlessItFailed},
    {"operator<<|__ostream_insert|getline|ws|endl|ends|flush"},
    {RACEGATE_STREAM "rdbuf|ios_base::(sync_with_stdio|xalloc)", Self::kUntouched},
    {"(" RACEGATE_STREAM "|filebuf::|__file::)(is_open|native_handle)", Self::kHandle},
    {RACEGATE_STREAM "[^:]*|ios(_base)?::(con|de)structor", Self::kObject},
    {"ios::(init|(set_)?rdbuf)", Self::kFormat, Extent::kByType, abi::StreamUse::kRebind},
    {"ios(_base)?::[^:]*", Self::kFormat, Extent::kByType, abi::StreamUse::kAdjust},

    {"streambuf::sputn", Self::kBuffer, Extent::kByType, abi::StreamUse::kOutput, true},
    {"streambuf::sgetn", Self::kBuffer, Extent::kResult, abi::StreamUse::kInput, true},
    {"streambuf::pub(seekoff|seekpos|sync|setbuf)", Self::kBuffer, Extent::kNothing,
     abi::StreamUse::kControl, true},
    {"streambuf::sputc", Self::kLibraryBuffer, Extent::kByType, abi::StreamUse::kOutput, true},
    {"streambuf::(s(bump|get|next|putback|unget)c|in_avail)", Self::kLibraryBuffer, Extent::kByType,
     abi::StreamUse::kInput, true},
    {RACEGATE_BUFFER "(xsputn|overflow)", Self::kLibraryBuffer, Extent::kByType,
     abi::StreamUse::kOutput},
    {RACEGATE_BUFFER "(xsgetn|underflow|uflow|pbackfail|showmanyc)", Self::kLibraryBuffer,
     Extent::kResult, abi::StreamUse::kInput},
    {RACEGATE_BUFFER "(seekoff|seekpos|sync)", Self::kLibraryBuffer, Extent::kByType,
     abi::StreamUse::kControl},
    {"streambuf::(eback|e?gptr|(__safe_)?gbump|setg)", Self::kGetArea, Extent::kNothing},
    {"streambuf::(pbase|e?pptr|(__safe_)?pbump|setp)", Self::kPutArea, Extent::kNothing},
    {RACEGATE_BUFFER "(setbuf|_M_.*)", Self::kObject, Extent::kNothing},
    {RACEGATE_BUFFER "[^:]*", Self::kObject},

    {"ctype::to(upper|lower)|codecvt::(in|out|unshift)|__codecvt_abstract_base::(in|out|unshift)|"
     "collate::(compare|transform|hash)|(time|num|money)_(get|put)::(get|put)[a-z_]*",
     Self::kUntouched, Extent::kByType, abi::StreamUse::kInspect, true},
    {"pmr::memory_resource::(de)?allocate", Self::kResource, Extent::kNothing,
     abi::StreamUse::kInspect, true},
    {"pmr::(unsynchronized_pool|monotonic_buffer)_resource::[^:]*|"
     "pmr::synchronized_pool_resource::(con|de)structor", Self::kObject, Extent::kNothing},

    {"filesystem::path::_S_.*|filesystem::[a-z_]*|locale::global"},
    {"filesystem::(path(::_List|::iterator)?|(recursive_)?directory_(iterator|entry))::[^:]*|"
     "(__exception_ptr::)?exception_ptr::(constructor|destructor|operator=|swap|_M_release)|"
     "locale::(constructor|destructor|operator==?|name)|thread::(join|detach|destructor)|"
     "(shared_)?future::(get|operator=|destructor)|valarray::.*|"
     "(runtime|logic)_error::(operator=|what)|error_(code|condition)::.*", Self::kObject},
    {"(filesystem::)?[a-z_]*_error::constructor|"
     "(invalid_argument|out_of_range|ios_base::failure|random_device|__cow_string)::(constructor|_M_init)",
     Self::kUntouched},
    {"(__)?(to|from)_chars(_b?float16_t)?", Self::kAbsent, Extent::kUpToResult},
    {"_(Fnv_h|H)ash_bytes|__sort|operator\\+|sto(i|u?ll?|f|l?d)|to_w?string|align|current_exception|"
     "__get_(class|collation_)name|__hash_memory|__from_chars_floating_point"},
};
// clang-format on

#undef RACEGATE_STREAM
#undef RACEGATE_BUFFER

struct NodeRule {
  const char* name;
  abi::NodeUse use;
};

inline constexpr NodeRule kNodeRules[] = {
    {"_Rb_tree_increment", abi::NodeUse::kTreeNext},
    {"_Rb_tree_decrement", abi::NodeUse::kTreePrevious},
    {"_Rb_tree_insert_and_rebalance", abi::NodeUse::kTreeInsert},
    {"_Rb_tree_rebalance_for_erase", abi::NodeUse::kTreeErase},
    {"__detail::_List_node_base::_M_hook", abi::NodeUse::kListHook},
    {"__detail::_List_node_base::_M_unhook", abi::NodeUse::kListUnhook},
    {"__detail::_List_node_base::_M_transfer", abi::NodeUse::kListTransfer},
    {"__detail::_List_node_base::_M_reverse", abi::NodeUse::kListReverse},
    {"__detail::_List_node_base::swap", abi::NodeUse::kListSwap},
};

}  // namespace racegate::instrument::cxx

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_CXX_RULES_H_
