// The link record: where each part of a program's or a library's code came from.
//
// `racegate cc` makes it from the linker's map, and adds it as a section that is not loaded:
//
//   section = LinkHeader LinkedRange* names
//
// The ranges are in order, and do not overlap. Code that the linker made itself may be in none.

#ifndef RACEGATE_ANALYZER_RECORDS_LINK_RECORD_H_
#define RACEGATE_ANALYZER_RECORDS_LINK_RECORD_H_

#include <cstdint>
#include <string_view>

namespace racegate::records {

inline constexpr std::string_view kLinkSection = ".racegate.link";

enum class Provenance : uint64_t {
  kInstrumented,  // By racegate.
  kSystem,        // From a file that is installed in the system or the sysroot.
  kOther,         // May still hold functions with abi::kFunctionMark, as after `ld -r`.
  kSanitized,     // By GCC's -fsanitize=thread, which leaves some accesses to be patched.
};

struct LinkHeader {
  uint64_t range_count;
};

struct LinkedRange {
  uint64_t begin;  // An address as linked.
  uint64_t end;
  Provenance provenance;
  // File names, as offsets into the names, each of which ends with a zero. The first is empty.
  uint32_t archive;
  uint32_t object;
};

}  // namespace racegate::records

#endif  // RACEGATE_ANALYZER_RECORDS_LINK_RECORD_H_
