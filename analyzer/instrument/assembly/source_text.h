// Assembly as it was written, cut into statements. Nothing is expanded or checked.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_SOURCE_TEXT_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_SOURCE_TEXT_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "analyzer/instrument/assembly/listing.h"

namespace racegate::assembly {

// Each view is a part of the text.
struct WrittenStatement {
  std::string_view text;  // With its labels, and with no comment before or after it.
  std::string_view word;  // The first after the labels. Empty if there are only labels.
  // By the latest line marker, with its escapes. Empty before the first.
  std::string_view file;
  uint32_t line = 0;
};

std::vector<WrittenStatement> SplitStatements(std::string_view text, Processor processor);

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_SOURCE_TEXT_H_
