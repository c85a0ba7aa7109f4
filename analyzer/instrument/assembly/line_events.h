// Makes assembly write the LineEvents of analyzer/records/assembly.h. Each statement is put between
// two directives on its own line. So the assembler repeats them wherever it repeats the statement.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_LINE_EVENTS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_LINE_EVENTS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "analyzer/instrument/assembly/listing.h"
#include "analyzer/instrument/assembly/source_text.h"
#include "analyzer/records/assembly.h"

namespace racegate::assembly {

struct SourceLine {
  uint32_t file = 0;
  uint32_t line = 0;  // Zero if it is not known.
};

// The events are kLineDirectives, which only a Lister reads.
std::string WithLineEvents(std::string_view text, Processor processor, records::LineRole role,
                           const std::function<SourceLine(const WrittenStatement&)>& locate);

// Turns each kLineDirective into what any assembler reads.
std::string SpellLineEvents(std::string_view text);

uint32_t FileNumber(std::string_view path);

// Whole lines that give the path of that number.
std::string FileNameEvent(std::string_view path);

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_LINE_EVENTS_H_
