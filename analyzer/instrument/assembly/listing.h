// Turns assembly into Statements with LLVM's own assembler, so that it is read exactly as the
// normal build reads it.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_LISTING_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_LISTING_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/instrument/assembly/statement.h"

namespace racegate::assembly {

enum class Processor : uint8_t { kAArch64, kX86_64 };

// LLVM itself refuses macros that nest more than 20 deep.
inline constexpr size_t kMaxSourceSize = size_t{64} << 20;
inline constexpr size_t kMaxStatements = size_t{1} << 21;

// The first statement of a block's listing: the section of the function around it.
inline constexpr std::string_view kHomeSection = ".section\t.racegate.home,\"ax\",@progbits";

struct Source {
  std::string_view text;
  std::string name = "<inline asm>";
  std::vector<std::string> include_directories = {};
  // Read first, for its macros and symbols. It is not listed.
  std::string_view prelude = {};
  // An asm statement inside a function. Its instructions are listed as numbers where they can be,
  // which keeps them from depending on directives.
  bool is_block = false;
};

struct Listing {
  std::vector<Statement> statements;
  std::vector<std::string> files;
  std::string errors;  // As the assembler words them. If there are any, there are no statements.
};

// With kLeast, code is aligned to four bytes at most, so that no data depends on the size of code.
enum class Padding : uint8_t { kLeast, kAsWritten };

// Lists each Distance of an Assembled object, in order.
inline constexpr std::string_view kDistanceSection = ".racegate.distances";

// A value of one or two bytes that is computed from labels.
struct Distance {
  int64_t value;
  uint64_t bits;
};

// An ELF object that serves only to be compared. A value that is computed from labels is zero, and
// .incbin gives one word.
struct Assembled {
  std::string object;  // Empty if the text cannot be parsed.
  std::string errors;
};

class Lister {
 public:
  explicit Lister(Processor processor);
  ~Lister();

  Listing List(const Source& source) const;
  Assembled Assemble(const Source& source, Padding padding) const;

  class Target;

 private:
  std::unique_ptr<Target> target_;
};

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_LISTING_H_
