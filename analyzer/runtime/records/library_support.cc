// What libstdc++'s containers call. Defining them here keeps its exception support and libm out of
// the runtime.

#include "analyzer/base/allocator.h"
#include "analyzer/runtime/records/record_file.h"

// NOLINTBEGIN(bugprone-std-namespace-modification)
namespace std {

void __throw_bad_alloc() { racegate::base::OutOfMemory(); }
void __throw_bad_array_new_length() { racegate::base::OutOfMemory(); }
void __throw_length_error(const char*) { racegate::base::OutOfMemory(); }
void __throw_logic_error(const char* what) { racegate::runtime::GiveUp(what); }
void __throw_out_of_range_fmt(const char* what, ...) { racegate::runtime::GiveUp(what); }

}  // namespace std
// NOLINTEND(bugprone-std-namespace-modification)

// Only for a hash table's number of buckets, which is positive and small.
extern "C" __attribute__((visibility("hidden"))) double RoundUp(double count) __asm__("ceil");
double RoundUp(double count) {
  const auto whole = static_cast<double>(static_cast<long>(count));
  return whole < count ? whole + 1 : whole;
}
