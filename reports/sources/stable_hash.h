// Hashes that are the same on every machine and in every release.

#ifndef RACEGATE_REPORTS_SOURCES_STABLE_HASH_H_
#define RACEGATE_REPORTS_SOURCES_STABLE_HASH_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

namespace racegate::reports {

inline uint64_t StableHash(std::string_view text, uint64_t seed = 0) {
  return llvm::xxh3_64bits(llvm::utohexstr(seed) + ":" + std::string(text));
}

template <typename... Numbers>
uint64_t Mix(uint64_t seed, Numbers... numbers) {
  ((seed = StableHash(llvm::utohexstr(static_cast<uint64_t>(numbers)), seed)), ...);
  return seed;
}

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCES_STABLE_HASH_H_
