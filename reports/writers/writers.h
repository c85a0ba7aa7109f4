// The formats other than text. Each is a function of the report alone.

#ifndef RACEGATE_REPORTS_WRITERS_WRITERS_H_
#define RACEGATE_REPORTS_WRITERS_WRITERS_H_

#include <cstddef>

#include "llvm/Support/raw_ostream.h"
#include "reports/model/model.h"

namespace racegate::reports {

void WriteJson(const Report& report, llvm::raw_ostream& out);
// The same, with no loss, but small: only the first `page` items of each list are plain, with that
// many further occurrences. The rest is compressed, in pages of that size.
void WritePackedJson(const Report& report, llvm::raw_ostream& out, size_t page = 1000);
void WriteSarif(const Report& report, llvm::raw_ostream& out);
void WriteJunit(const Report& report, llvm::raw_ostream& out);
void WriteHtml(const Report& report, llvm::raw_ostream& out);
void WriteLcov(const Report& report, llvm::raw_ostream& out);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_WRITERS_WRITERS_H_
