// One loop body of 2,000 vector statements, as a kernel generator writes it. It is only compiled.

using Vector = float __attribute__((vector_size(16), aligned(4)));

#define STEP(i) out[i] = in[i] * weights[(i) % 61] + out[i];
#define STEP5(i) STEP(i) STEP((i) + 1) STEP((i) + 2) STEP((i) + 3) STEP((i) + 4)
#define STEP20(i) STEP5(i) STEP5((i) + 5) STEP5((i) + 10) STEP5((i) + 15)
#define STEP100(i) STEP20(i) STEP20((i) + 20) STEP20((i) + 40) STEP20((i) + 60) STEP20((i) + 80)
#define STEP500(i) \
  STEP100(i) STEP100((i) + 100) STEP100((i) + 200) STEP100((i) + 300) STEP100((i) + 400)

void MultiplyAdd(Vector* out, const Vector* in, const Vector* weights, long rows, long pitch) {
  for (long row = 0; row < rows; ++row, out += pitch, in += pitch) {
    STEP500(0) STEP500(500) STEP500(1000) STEP500(1500)
  }
}
