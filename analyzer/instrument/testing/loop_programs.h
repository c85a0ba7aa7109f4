// What the programs of loop_programs.py share with their driver.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_TESTING_LOOP_PROGRAMS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_TESTING_LOOP_PROGRAMS_H_

#include <cstdint>

typedef uint32_t Quad __attribute__((vector_size(16), aligned(4), may_alias));

// The pointers are to the middles of separate arrays. `table` holds 256 small numbers, with many
// zeros; nothing that a program writes decides where it goes.
using Program = uint64_t(uint8_t* bytes, uint16_t* halves, uint32_t* words, uint64_t* longs,
                         const int* table, int n, int m, unsigned u, long s, bool flag);

// Ends with null.
extern Program* const kPrograms[];

// Starts a new interval.
void Synchronize();

#endif  // RACEGATE_ANALYZER_INSTRUMENT_TESTING_LOOP_PROGRAMS_H_
