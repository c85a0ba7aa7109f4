// What the programs of loop_programs.py share with their driver.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_TESTING_LOOP_PROGRAMS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_TESTING_LOOP_PROGRAMS_H_

#include <cstdint>

typedef uint32_t Quad __attribute__((vector_size(16), aligned(4), may_alias));

// As in a tensor or an iterator, which the compiler must assume that any byte store overwrites.
struct Fields {
  uint8_t* bytes;
  uint8_t* walker;
  uint8_t* wrapping;    // Any 32-bit index, signed or not, is valid.
  uint8_t* near_count;  // For some inputs, a walk down from here does overwrite `count`.
  Fields* next;
  long offset;
  long step;
  long totals[3];
  uint8_t before_count[512];
  uint8_t count;
  uint8_t after_count[512];
};

// The pointers are to the middles of separate arrays. `table` holds 256 small numbers, with many
// zeros.
using Program = uint64_t(uint8_t* bytes, uint16_t* halves, uint32_t* words, uint64_t* longs,
                         const int* table, int n, int m, unsigned u, long s, bool flag,
                         Fields& object);

// Ends with null.
extern Program* const kPrograms[];

// Starts a new interval.
void Synchronize();

#endif  // RACEGATE_ANALYZER_INSTRUMENT_TESTING_LOOP_PROGRAMS_H_
