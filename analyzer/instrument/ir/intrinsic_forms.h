// Sorts the LLVM intrinsics that may touch memory by the shape of their footprint.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_IR_INTRINSIC_FORMS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_IR_INTRINSIC_FORMS_H_

#include <cstdint>
#include <string_view>

#include "analyzer/abi/abi.h"

namespace racegate::instrument {

// "The data" is what a load returns, or the vector that a store takes; n is IntrinsicForm::n.
enum class Form : uint8_t {
  kUnlisted,        // New to us, and so treated as kUnseen.
  kUnseen,          // Touches bytes that we do not describe.
  kNoFootprint,     // Touches none of the program's bytes.
  kCopy,            // Destination, source, length.
  kFill,            // Destination, a pattern, the number of its copies.
  kArgumentList,    // Writes a va_list, and reads the one that it copies.
  kBytes,           // n bytes; a second pointer is a source of as many.
  kVectors,         // n times the data.
  kElements,        // n elements of the data.
  kMasked,          // n elements for each active lane.
  kMaskedPrefix,    // The active lanes of the first n bytes.
  kQuadwords,       // n bytes for each active lane of 128 bits.
  kCounted,         // n times the data, under one predicate-as-counter.
  kTileSlice,       // The active lanes of one vector.
  kArrayVector,     // One vector of ZA, which lies as many vectors on as the last argument says.
  kLookupTable,     // ZT0.
  kFirstFaulting,   // kMasked or kSveGather, less the lanes that the FFR has cleared.
  kPacked,          // As many neighbouring elements as there are active lanes.
  kPointerLanes,    // One element at each active pointer.
  kSveGather,       // Also scatters. The name says how the offsets are extended and scaled.
  kSignMasked,      // The lanes whose element of argument n is negative.
  kMaskedBytes,     // The bytes whose byte of the second argument is negative.
  kTruncating,      // n bytes for each lane whose bit is set.
  kX86Gather,       // Also scatters.
  kLoadExclusive,   // n is its abi::Order.
  kStoreExclusive,  // n is its abi::Order.
  kFence,           // n is its abi::Order; or the kind is kWrite, and it orders only writes.
  kArmBarrier,      // The argument says what it orders.
};

struct IntrinsicForm {
  Form form;
  abi::Access kind = abi::Access::kRead;
  unsigned n = 1;
};

// `name` is a base name, without type suffixes: "llvm.aarch64.neon.ld2".
IntrinsicForm FormOfIntrinsic(std::string_view name);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_IR_INTRINSIC_FORMS_H_
