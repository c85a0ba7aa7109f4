#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_EFFECT_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_EFFECT_H_

#include <cstdint>

namespace racegate::assembly {

// What instrumented assembly means to the code around it, from the weakest to the strongest.
enum class Effect : uint8_t {
  // It announces nothing. It needs no shadow frame, and accesses may be summarized across it.
  kNone,
  // Calls the runtime, so its function needs a shadow frame.
  kAccesses,
  // As kAccesses, and no access may be announced on the other side of it.
  kSynchronizes,
};

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_EFFECT_H_
