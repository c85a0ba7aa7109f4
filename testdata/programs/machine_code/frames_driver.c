// Usage: program KERNEL racy|clean. Two threads run the kernel on neighbouring vectors.

// lint-flags: --target=aarch64-linux-gnu

#include <arm_neon.h>
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

typedef void Kernel(uint8_t* out, long vectors);

static Kernel* kernel;
static long vectors_each;
static uint8_t tile[96];

static volatile uint8_t first_value, second_value;
static __thread volatile uint8_t offset;

// Stripped, these two have no names, and differ only in an address.
static void First(uint8_t* out, long vectors) {
  for (long i = 0; i < vectors; ++i) vst1q_u8(out + 16 * i, vdupq_n_u8(first_value + offset));
}
static void Second(uint8_t* out, long vectors) {
  for (long i = 0; i < vectors; ++i) vst1q_u8(out + 16 * i, vdupq_n_u8(second_value + offset));
}

void* RunKernel(void* out) {
  kernel(out, vectors_each);
  return out;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  kernel = (Kernel*)dlsym(RTLD_DEFAULT, argv[1]);
  if (kernel == NULL) kernel = strcmp(argv[1], "first") == 0 ? First : Second;
  vectors_each = strcmp(argv[2], "racy") == 0 ? 3 : 2;
  pthread_t threads[2];
  for (long i = 0; i < 2; ++i) pthread_create(&threads[i], NULL, RunKernel, tile + 32 * i);
  for (long i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
  return 0;
}
