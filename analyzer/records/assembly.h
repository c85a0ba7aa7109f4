// What `racegate cc` leaves in an object about its assembly: two sections, which the assembler
// fills and the linker joins. Neither changes an instruction or a byte of data.

#ifndef RACEGATE_ANALYZER_RECORDS_ASSEMBLY_H_
#define RACEGATE_ANALYZER_RECORDS_ASSEMBLY_H_

#include <cstdint>
#include <string_view>

namespace racegate::records {

// AssemblyMarks: which AArch64 code is assembly, and so is to be patched. The section is loaded,
// so that `strip` keeps it. Marks may overlap.
inline constexpr std::string_view kMarkSection = ".racegate.asm";

struct AssemblyMark {
  // Part of a function that the pass instrumented, and whose shadow frame it keeps.
  static constexpr uint32_t kInStatement = 1;
  // Only its atomics and barriers count.
  static constexpr uint32_t kUnsanitized = 2;
  // Control reaches its first word.
  static constexpr uint32_t kStartsWithCode = 4;
  // It is no range: a function starts where it would end.
  static constexpr uint32_t kEntry = 8;

  int32_t begin;  // From this mark.
  uint32_t size;
  uint32_t flags;
};

// A constructor of each object with marks calls this, and returns to a marked instruction.
inline constexpr std::string_view kAssemblyInitializer = "__racegate_assembly_init";

// LineEvents, in the order of assembling: the lines that DWARF does not have, since it gives one to
// a whole asm statement or call of a macro. A call's events enclose those of the macro's body.
inline constexpr std::string_view kLineSection = ".debug_racegate";

enum class LineRole : uint8_t {
  kEnd,  // Of the innermost open line with this number, and of all inside that.
  kInFile,
  kInStatement,
  kPartOfStatement,  // The same, but it is the statement as a whole that a baseline names.
  kOtherSection,     // What follows is no part of any line that has begun.
  kFileName,         // `line` bytes of a path follow.
};

struct [[gnu::packed]] LineEvent {
  uint64_t address;
  uint32_t file;  // A hash of its path.
  uint32_t line;
  LineRole role;
};

}  // namespace racegate::records

#endif  // RACEGATE_ANALYZER_RECORDS_ASSEMBLY_H_
