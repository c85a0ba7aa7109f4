// Instruments assembly that holds whole functions: a file, or a module's file-scope assembly.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_WHOLE_FILE_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_WHOLE_FILE_H_

#include <string>

#include "analyzer/instrument/assembly/listing.h"
#include "analyzer/instrument/assembly/rewritten.h"

namespace racegate::assembly {

Rewritten RewriteFunctions(Processor processor, const Listing& listing);

// The text of an instrumented object file. Line markers lead back to the original source.
std::string InstrumentFile(Processor processor, const Listing& listing);

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_WHOLE_FILE_H_
