// Instruments an assembly file.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_WHOLE_FILE_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_WHOLE_FILE_H_

#include <functional>
#include <string>
#include <string_view>

#include "analyzer/instrument/assembly/listing.h"

namespace racegate::assembly {

// From a file's name in the text to its path in debug information.
using PathFinder = std::function<std::string(std::string_view name)>;

// The text of an instrumented object file, unless `errors` is set. Line markers lead back to the
// original source.
std::string InstrumentFile(Processor processor, Source source, const PathFinder& path_of,
                           std::string& errors);

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_WHOLE_FILE_H_
