// Runs each generated program on several inputs, and prints a line for each run of bytes that it
// announces: program, input, interval, site, "r" or "w", offset, size.

#include <sys/mman.h>

#include <cstdio>

#include "analyzer/instrument/testing/loop_programs.h"
#include "analyzer/instrument/testing/recorder.h"

namespace {

struct Input {
  int n;
  int m;
  unsigned u;
  long s;
  bool flag;
};

constexpr Input kInputs[] = {{11, 3, 0, 7, true},         {0, 4, 3, 1, false},
                             {1, 1, 0xfffffffe, 0, true}, {9, 10, 0xfffffffb, -5, false},
                             {-2, 6, 250, -1, true},      {3, 12, 0x7ffffffe, 4, false}};
constexpr int kLength = 1 << 16;

struct Memory {
  uint8_t bytes[kLength];
  uint16_t halves[kLength];
  uint32_t words[kLength];
  uint64_t longs[kLength];
  int table[256];
  Fields fields;
};

// Memory, and then what 32-bit indices reach. Few of its pages are ever touched.
constexpr uint64_t kMappingSize = uint64_t{7} << 30;
uint8_t* mapping;

int program;
int input;
int interval;

void Print(uintptr_t site, uintptr_t address, uint64_t size, bool is_write) {
  const uintptr_t offset = address - reinterpret_cast<uintptr_t>(mapping);
  if (offset >= kMappingSize) return;
  printf("%d %d %d %#lx %c %lu %lu\n", program, input, interval, site - 1, is_write ? 'w' : 'r',
         offset, size);
}

}  // namespace

void Synchronize() {
  recorder::SetHandler(Print);
  ++interval;
}

int main() {
  mapping = static_cast<uint8_t*>(mmap(nullptr, kMappingSize, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  if (mapping == MAP_FAILED) return 1;
  Memory& memory = *reinterpret_cast<Memory*>(mapping);
  Fields& fields = memory.fields;
  for (int i = 0; i < 256; ++i) memory.table[i] = (i * i + i / 3 + 1) % 5;
  for (program = 0; kPrograms[program] != nullptr; ++program) {
    input = 0;
    for (const auto& [n, m, u, s, flag] : kInputs) {
      fields.bytes = memory.bytes + kLength / 2 + 5;
      fields.walker = memory.bytes;
      fields.wrapping = mapping + (uint64_t{5} << 29);
      fields.near_count = &fields.count + (flag ? 3 : -2);
      fields.next = &fields;
      fields.offset = 0;
      fields.step = m;
      fields.count = n + 3;
      interval = 0;
      Synchronize();
      try {
        kPrograms[program](memory.bytes + kLength / 2, memory.halves + kLength / 2,
                           memory.words + kLength / 2, memory.longs + kLength / 2, memory.table, n,
                           m, u, s, flag, fields);
      } catch (int) {
        Synchronize();
      }
      Synchronize();
      ++input;
    }
  }
}
