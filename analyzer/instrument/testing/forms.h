// For programs that compare the announced footprints of vector forms with the true ones.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_TESTING_FORMS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_TESTING_FORMS_H_

#include <stdio.h>

#include "analyzer/instrument/testing/recorder.h"

// Bit i says whether lane i is active, in forms that have a mask.
inline uint64_t lanes;
inline int forms_checked;
inline int forms_failed;

inline void CheckForm(const char* name, bool masked, void (*form)(uint8_t*, uint8_t*)) {
  const uint64_t masks[] = {0x96c5a3d2f0e1b79a, ~uint64_t{0}, 0, 1, 7};
  for (const uint64_t mask : masks) {
    lanes = mask;
    forms_failed += !recorder::HasExactFootprint(name, form);
    if (!masked) break;
  }
  ++forms_checked;
}

inline int Finish() {
  printf("%d forms\n", forms_checked);
  return forms_failed != 0;
}

// Converts to whichever pointer an intrinsic wants.
struct AnyPointer {
  template <typename T>
  operator T*() const {
    return reinterpret_cast<T*>(address);
  }
  uint8_t* address;
};

// In the expression, `p` points to the memory under test and `b` to 256 bytes of data. What a load
// returns is saved in `b`.
#define FORM(masked, name, ...)                                              \
  CheckForm(name, masked, [](uint8_t* memory, [[maybe_unused]] uint8_t* b) { \
    [[maybe_unused]] const AnyPointer p = {memory};                          \
    __VA_ARGS__;                                                             \
  })
#define LOAD(...) FORM(false, #__VA_ARGS__, Save(b, __VA_ARGS__))
#define STORE(...) FORM(false, #__VA_ARGS__, __VA_ARGS__)
#define MASKED_LOAD(...) FORM(true, #__VA_ARGS__, Save(b, __VA_ARGS__))
#define MASKED_STORE(...) FORM(true, #__VA_ARGS__, __VA_ARGS__)

template <typename T>
void Save(uint8_t* buffer, const T& value) {
  __builtin_memcpy(buffer, &value, sizeof value);
}

template <typename T>
T Data(const uint8_t* buffer) {
  T value;
  __builtin_memcpy(&value, buffer, sizeof value);
  return value;
}

#endif  // RACEGATE_ANALYZER_INSTRUMENT_TESTING_FORMS_H_
