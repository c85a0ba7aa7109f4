// Compresses some text with Debian's libzstd.a at three levels, and restores it.

#include <stdio.h>
#include <string.h>

#include "fixed_memory.h"

size_t ZSTD_compress(void* out, size_t room, const void* in, size_t size, int level);
size_t ZSTD_decompress(void* out, size_t room, const void* in, size_t size);

static char text[6000], packed[7000], restored[sizeof text];

static int Compress(void) {
  for (size_t size = 0, i = 0; size + 40 < sizeof text; ++i)
    size += snprintf(text + size, 40, "row %zu has %zu lanes; ", i, i * i % 97);
  for (int level = 1; level < 20; level += 8) {
    const size_t size = ZSTD_compress(packed, sizeof packed, text, sizeof text, level);
    if (ZSTD_decompress(restored, sizeof restored, packed, size) != sizeof text ||
        memcmp(text, restored, sizeof text) != 0) {
      return 1;
    }
    printf("%zu\n", size);
  }
  return 0;
}

int main(void) { return RunOnFixedStack(Compress); }
