// What libstdc++'s containers call on failure. Defining them here keeps its exception support, and
// so the library itself, out of the runtime.

#include "analyzer/base/allocator.h"
#include "analyzer/runtime/record_file.h"

// NOLINTBEGIN(bugprone-std-namespace-modification)
namespace std {

void __throw_bad_alloc() { racegate::base::OutOfMemory(); }
void __throw_bad_array_new_length() { racegate::base::OutOfMemory(); }
void __throw_length_error(const char*) { racegate::base::OutOfMemory(); }
void __throw_logic_error(const char* what) { racegate::runtime::GiveUp(what); }
void __throw_out_of_range_fmt(const char* what, ...) { racegate::runtime::GiveUp(what); }

}  // namespace std
// NOLINTEND(bugprone-std-namespace-modification)
