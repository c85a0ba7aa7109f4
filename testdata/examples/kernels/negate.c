#include "kernels.h"

void Negate(const float* in, float* out, int begin, int end) {
  for (int i = begin; i < end; ++i) out[i] = -in[i];
}
