// Which bytes each instruction has read and written, as a hash table in a file. The file is mapped,
// so it is whole however the process ends. whole_programs_test.py reads it.

#ifndef RACEGATE_ANALYZER_RUNTIME_TESTING_BYTE_LOG_H_
#define RACEGATE_ANALYZER_RUNTIME_TESTING_BYTE_LOG_H_

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>

#include "analyzer/base/system_call.h"

namespace racegate::testing {

// Keeps only instructions and bytes at low addresses, which are the same in every run.
class ByteLog {
 public:
  static constexpr uint64_t kLineSize = 64;

  explicit constexpr ByteLog(const char* path) : path_(path) {}

  void AddRun(uint64_t instruction, bool writes, uint64_t begin, uint64_t size) {
    for (const uint64_t end = begin + size; begin < end;) {
      const uint64_t part = std::min(end - begin, kLineSize - begin % kLineSize);
      AddLine(instruction, writes, begin, ~uint64_t{0} >> (kLineSize - part) << begin % kLineSize);
      begin += part;
    }
  }

  void AddLine(uint64_t instruction, bool writes, uint64_t line, uint64_t mask) {
    if (instruction >= kAddressLimit || line >= kAddressLimit) return;
    const uint64_t key = (instruction | (writes ? 1 : 0)) << 32 | (line & -kLineSize);
    Entry* entries = Entries();
    const uint64_t first = key * 0x9e3779b97f4a7c15 >> (64 - kEntryBits);
    for (uint64_t step = 0; step < kMostSteps; ++step) {
      Entry& entry = entries[(first + step) % kEntries];
      uint64_t found = 0;
      if (entry.key.compare_exchange_strong(found, key) || found == key) {
        entry.mask.fetch_or(mask);
        return;
      }
    }
    __builtin_trap();
  }

 private:
  static constexpr uint64_t kAddressLimit = uint64_t{1} << 30;
  static constexpr int kEntryBits = 21;
  static constexpr uint64_t kEntries = uint64_t{1} << kEntryBits;
  static constexpr uint64_t kMostSteps = 4096;

  struct Entry {
    std::atomic<uint64_t> key;
    std::atomic<uint64_t> mask;
  };

  // Two threads may each map the file. They then share its pages.
  Entry* Entries() {
    if (Entry* entries = entries_.load()) return entries;
    const long file = base::SystemCall(SYS_openat, AT_FDCWD, path_, O_RDWR | O_CREAT, 0600);
    base::SystemCall(SYS_ftruncate, file, kEntries * sizeof(Entry));
    const long mapped = base::SystemCall(SYS_mmap, nullptr, kEntries * sizeof(Entry),
                                         PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped < 0) __builtin_trap();
    base::SystemCall(SYS_close, file);
    return entries_ = std::bit_cast<Entry*>(mapped);
  }

  const char* path_;
  std::atomic<Entry*> entries_ = nullptr;
};

}  // namespace racegate::testing

#endif  // RACEGATE_ANALYZER_RUNTIME_TESTING_BYTE_LOG_H_
