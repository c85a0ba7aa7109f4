// What glibc 2.28 lacks, and racegate or the static libraries that it links refer to. Each is
// hidden inside the object that links it, and is used whichever glibc is loaded.

#include <sys/random.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <utility>

#include "analyzer/base/backports/loaded_objects.h"

namespace racegate::base {

// The C++ library then always counts references with atomics.
constinit char is_single_threaded __asm__("__libc_single_threaded") = 0;

uint32_t RandomWord() __asm__("arc4random");
uint32_t RandomWord() {
  uint32_t word = 0;
  while (getrandom(&word, sizeof word, 0) != sizeof word) {
    if (errno != EINTR) std::abort();
  }
  return word;
}

// For the unwinder. The runtime has a faster one.
__attribute__((weak)) int FindObject(void* address,
                                     dl_find_object* found) __asm__("_dl_find_object");
int FindObject(void* address, dl_find_object* found) {
  OwnLinkMap();
  std::pair search(address, found);
  const auto visit = [](dl_phdr_info* object, size_t /*size*/, void* data) {
    const auto [wanted, each] = *static_cast<decltype(search)*>(data);
    *each = Describe(*object);
    return each->dlfo_map_start <= wanted && wanted < each->dlfo_map_end ? 1 : 0;
  };
  return dl_iterate_phdr(visit, &search) - 1;
}

const char* SignalAbbreviation(int signal) __asm__("sigabbrev_np");
const char* SignalAbbreviation(int signal) {
  // In the order of their numbers, which is the same on both processors.
  static constexpr const char* kNames[] = {
      "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
      "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
      "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};
  static_assert(std::size(kNames) == SIGSYS);
  return signal >= 1 && signal <= SIGSYS ? kNames[signal - 1] : nullptr;
}

}  // namespace racegate::base
