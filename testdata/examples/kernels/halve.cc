#include "kernels.h"

void Halve(const float* in, float* out, int begin, int end) {
  for (int i = begin; i < end; ++i) out[i] = in[i] / 2;
}
