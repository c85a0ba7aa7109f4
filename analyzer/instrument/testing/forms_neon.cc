#include <arm_neon.h>

#include "analyzer/instrument/testing/forms.h"

template <typename Vector>
auto First(Vector vector) {
  return vector[0];
}

// NEON's intrinsics are macros, which want a pointer of exactly the right type.
template <typename Vector>
auto* Elements(AnyPointer pointer) {
  return reinterpret_cast<decltype(First(Vector()))*>(pointer.address);
}

// `q` is empty or q, `t` is a suffix such as u8, and `v` starts the names of the vector types.
#define CHECK_STRUCTURES(n, q, t, v)                                       \
  LOAD(vld##n##q##_##t(Elements<v##_t>(p)));                               \
  LOAD(vld1##q##_##t##_x##n(Elements<v##_t>(p)));                          \
  LOAD(vld##n##q##_dup_##t(Elements<v##_t>(p)));                           \
  LOAD(vld##n##q##_lane_##t(Elements<v##_t>(p), Data<v##x##n##_t>(b), 0)); \
  STORE(vst##n##q##_##t(Elements<v##_t>(p), Data<v##x##n##_t>(b)));        \
  STORE(vst1##q##_##t##_x##n(Elements<v##_t>(p), Data<v##x##n##_t>(b)));   \
  STORE(vst##n##q##_lane_##t(Elements<v##_t>(p), Data<v##x##n##_t>(b), 0))

#define CHECK_TYPE(q, t, v)                                         \
  LOAD(vld1##q##_##t(Elements<v##_t>(p)));                          \
  LOAD(vld1##q##_dup_##t(Elements<v##_t>(p)));                      \
  LOAD(vld1##q##_lane_##t(Elements<v##_t>(p), Data<v##_t>(b), 0));  \
  STORE(vst1##q##_##t(Elements<v##_t>(p), Data<v##_t>(b)));         \
  STORE(vst1##q##_lane_##t(Elements<v##_t>(p), Data<v##_t>(b), 0)); \
  CHECK_STRUCTURES(2, q, t, v);                                     \
  CHECK_STRUCTURES(3, q, t, v);                                     \
  CHECK_STRUCTURES(4, q, t, v)

int main() {
  CHECK_TYPE(q, u8, uint8x16);
  CHECK_TYPE(, s16, int16x4);
  CHECK_TYPE(q, f32, float32x4);
  CHECK_TYPE(, u64, uint64x1);
  return Finish();
}
