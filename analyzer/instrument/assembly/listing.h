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

// It is listed as it stands; see line_events.h.
inline constexpr std::string_view kLineDirective = ".racegate_line";

struct Source {
  std::string_view text;
  std::string name = "<inline asm>";
  std::vector<std::string> include_directories = {};
  // Read first, for its macros and symbols. It is not listed.
  std::string_view prelude = {};
  bool is_block = false;  // An asm statement inside a function.
};

struct Listing {
  std::vector<Statement> statements;
  std::vector<std::string> files;
  // As the assembler words them. A faulty statement is left out, and a condition that cannot be
  // decided lists both of its branches.
  std::string errors;
  bool is_too_large = false;  // Then the statements are only the first.
};

class Lister {
 public:
  explicit Lister(Processor processor);
  ~Lister();

  Listing List(const Source& source) const;

  class Target;

 private:
  std::unique_ptr<Target> target_;
};

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_LISTING_H_
