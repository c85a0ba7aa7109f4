// Free lists by size under one mutex: as malloc, or with ONLY_OPERATORS as operator new.

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <new>

namespace {

struct alignas(16) Header {
  Header* next;
  size_t bits;
};

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
Header* free_lists[64];
long live_blocks;
long calls;
bool counts_under_lock = true;

void* Take(size_t size) {
  if (size > size_t{1} << 30) return nullptr;
  const size_t bits = std::bit_width(size + sizeof(Header));
  if (!counts_under_lock) ++calls;
  pthread_mutex_lock(&mutex);
  if (counts_under_lock) ++calls;
  ++live_blocks;
  Header* header = free_lists[bits];
  if (header != nullptr) {
    free_lists[bits] = header->next;
  } else {
    header = static_cast<Header*>(mmap(nullptr, size_t{1} << bits, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    header->bits = bits;
  }
  pthread_mutex_unlock(&mutex);
  return header + 1;
}

void Give(void* block) {
  if (block == nullptr) return;
  Header* header = static_cast<Header*>(block) - 1;
  pthread_mutex_lock(&mutex);
  --live_blocks;
  header->next = free_lists[header->bits];
  free_lists[header->bits] = header;
  pthread_mutex_unlock(&mutex);
}

}  // namespace

extern "C" long LiveBlocks() { return live_blocks; }
extern "C" void CountUnderLock(bool locks) { counts_under_lock = locks; }

#ifdef ONLY_OPERATORS

void* operator new(size_t size) {
  void* block = Take(size);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void operator delete(void* block) noexcept { Give(block); }

#else

extern "C" void* malloc(size_t size) noexcept { return Take(size); }
extern "C" void free(void* block) noexcept { Give(block); }

extern "C" void* calloc(size_t count, size_t size) noexcept {
  void* block = Take(count * size);
  return block != nullptr ? std::memset(block, 0, count * size) : nullptr;
}

extern "C" void* realloc(void* block, size_t size) noexcept {
  void* moved = Take(size);
  if (block == nullptr || moved == nullptr) return moved;
  const size_t room = (size_t{1} << (static_cast<Header*>(block) - 1)->bits) - sizeof(Header);
  std::memcpy(moved, block, std::min(size, room));
  Give(block);
  return moved;
}

#endif
