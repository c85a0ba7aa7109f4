// AArch64 assembly is checked as machine code. Here it is only put between directives that write
// the AssemblyMarks of analyzer/records/assembly.h. Its listing says which sections it enters.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_A64_MARKS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_A64_MARKS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "analyzer/instrument/assembly/effect.h"
#include "analyzer/instrument/assembly/listing.h"

namespace racegate::assembly::a64 {

// `before` adds no line, and `after` begins with a new one.
struct Marks {
  std::string before;
  std::string after;
};

// `unique` is a number that no other marked text of the object has. `flags` go to each range.
Marks MarkStatement(const Listing& listing, std::string_view unique, uint32_t flags);
Marks MarkFunctions(const Listing& listing, std::string_view unique);

// A constructor that tells the runtime that the module has marks, as whole lines.
std::string MarkedConstructor();

// These are about an asm statement. One that leaves its section for good cannot be marked.
bool EndsWhereItBegan(const Listing& listing);
Effect EffectOf(const Listing& listing);

}  // namespace racegate::assembly::a64

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_A64_MARKS_H_
