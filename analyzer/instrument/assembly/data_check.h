// Makes sure that hooks changed none of the program's data. It reads assembled objects, and so
// shares no opinion with the rewriter about what is data.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_DATA_CHECK_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_DATA_CHECK_H_

#include <string>
#include <string_view>

#include "analyzer/instrument/assembly/listing.h"

namespace racegate::assembly {

// Assembles `plain`, and `instrumented` in its place. Returns an error that names the first data
// that differs, or nothing. Data is every section that is loaded and holds no code, and whatever
// AArch64's mapping symbols call data in a code section, from each address of it that is taken.
// A distance between labels may change, but must still fit its place.
std::string CheckData(const Lister& lister, const Source& plain, std::string_view instrumented);

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_DATA_CHECK_H_
