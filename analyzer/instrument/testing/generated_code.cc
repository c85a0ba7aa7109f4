// The optimizations happen at all. Input for FileCheck, which also fails on any call of the runtime
// that is not expected here. A probe shows as its call to the miss handler.

using Quad = float __attribute__((vector_size(16), aligned(4)));

extern "C" {

// The probes are for when the loop is short.
// CHECK-LABEL: define {{.*}} @Scale(
// CHECK: call void @__racegate_range({{.*}}, i32 0)
// CHECK: call void @__racegate_range({{.*}}, i32 1)
// CHECK-DAG: fmul <4 x float>
// CHECK-DAG: call preserve_mostcc
// CHECK-DAG: call preserve_mostcc
void Scale(float* out, const float* in, long count) {
  for (long i = 0; i < count; ++i) out[i] = in[i] * 3;
}

// CHECK-LABEL: define {{.*}} @InPlace(
// CHECK: call void @__racegate_range({{.*}}, i32 1)
// CHECK: call preserve_mostcc
void InPlace(float* data, int count) {
  for (int i = count - 1; i >= 0; --i) data[i] *= 3;
}

// CHECK-LABEL: define {{.*}} @GuardedNest(
// CHECK: call void @__racegate_strided({{.*}}, i32 1)
void GuardedNest(int* out, int rows, int columns, int pitch, bool wanted) {
  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < columns; ++x) {
      if (wanted) out[y * pitch + x] = x;
    }
  }
}

// The eight unrolled loads are one summary.
// CHECK-LABEL: define {{.*}} @Tile(
// CHECK: call void @__racegate_strided(
Quad Tile(const Quad* in, long pitch) {
  Quad sum = {};
  for (long k = 0; k < 1000; ++k) {
    for (long m = 0; m < 4; ++m) sum += in[m * pitch + 2 * k] * in[m * pitch + 2 * k + 1];
  }
  return sum;
}

// The inner loop runs twice, so LLVM leaves it no counter.
// CHECK-LABEL: define {{.*}} @Halves(
// CHECK: call void @__racegate_strided(
Quad Halves(const Quad* in, long blocks) {
  Quad sum = {};
  for (long block = 0; block < blocks; ++block) {
#pragma nounroll
    for (int half = 0; half < 2; ++half) sum += in[13 * block + 4 * half];
  }
  return sum;
}

struct Image {
  unsigned char* pixels;
  unsigned width;
};

// The stores might overwrite the fields, and the index might wrap around. Only a copy of the loop,
// for when they do, has a probe for the pixels.
// CHECK-LABEL: define {{.*}} @Predicted(
// CHECK-COUNT-2: call preserve_mostcc
// CHECK: call void @__racegate_range({{.*}}, i32 1)
// CHECK: call preserve_mostcc
void Predicted(Image& image, unsigned row) {
  for (unsigned x = 0; x < image.width; ++x) image.pixels[row + x] = x;
}

// CHECK-LABEL: define {{.*}} @Padded(
// CHECK: call void @__racegate_range({{.*}}, i32 0)
// CHECK: call preserve_mostcc
int Padded(const int* in, int width, int shift) {
  int sum = 0;
  for (int x = 0; x < width; ++x) {
    if (x + shift >= 0 && x + shift < width) sum += in[x + shift];
  }
  return sum;
}

// CHECK-LABEL: define {{.*}} @Neighbours(
// CHECK: call preserve_mostcc
int Neighbours(const int* in) { return in[0] + in[1] * in[2]; }

// One probe serves all three lines, and a miss announces each that has new bytes.
// CHECK-LABEL: define {{.*}} @Pixel(
// CHECK: [[MISSING:%[0-9]+]] = phi i32 [ -1,
// CHECK: and i32 [[MISSING]], 15
// CHECK: call preserve_mostcc
// CHECK: and i32 [[MISSING]], 240
// CHECK: call preserve_mostcc
// CHECK: and i32 [[MISSING]], 3840
// CHECK: call preserve_mostcc
void Pixel(float* pixel, float weight) {
  pixel[0] *= weight;
  pixel[1] *= weight;
  pixel[2] *= weight;
}

// CHECK-LABEL: define {{.*}} @Private(
// CHECK-NOT: __racegate_stack_context
// CHECK: ret i32
int Private(int index) {
  static const int kTable[] = {3, 1, 4, 1, 5, 9, 2, 6};
  int local[64];
  for (int i = 0; i < 64; ++i) local[i] = kTable[(i + index) & 7];
  return local[index & 63];
}

}  // extern "C"

// CHECK-LABEL: define internal void @racegate.module_init(
// CHECK: call void @__racegate_module_init(
