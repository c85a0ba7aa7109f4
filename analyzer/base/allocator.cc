#include "analyzer/base/allocator.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>

#include "analyzer/base/fatal.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"

namespace racegate::base {
namespace {

// Classes go up in steps of 16 bytes to 128, and then in two steps for each doubling.
constexpr size_t kStep = 16;
constexpr size_t kLargestStepped = 128;
constexpr size_t kStepped = kLargestStepped / kStep;
constexpr size_t kLargestSmall = size_t{32} << 10;
constexpr size_t kMappingBytes = size_t{1} << 20;
constexpr size_t kBatchBytes = 4096;

constexpr size_t ClassOf(size_t size) {
  if (size <= kLargestStepped) return (std::max<size_t>(size, 1) - 1) / kStep;
  const size_t width = std::bit_width(size - 1);
  return kStepped + 2 * (width - std::bit_width(kLargestStepped)) + ((size - 1) >> (width - 2) & 1);
}

constexpr size_t SizeOf(size_t size_class) {
  if (size_class < kStepped) return (size_class + 1) * kStep;
  const size_t step = size_class - kStepped;
  return (3 + step % 2) * (kLargestStepped / 2) << step / 2;
}

constexpr size_t BatchOf(size_t size_class) {
  return std::max<size_t>(kBatchBytes / SizeOf(size_class), 1);
}

constexpr size_t kClasses = ClassOf(kLargestSmall) + 1;

struct FreeBlock {
  FreeBlock* next;
  FreeBlock* next_batch;  // Only in the first block of a shared batch.
};

// `spare` is a full batch or null, so that trading never walks a list.
struct Cache {
  FreeBlock* blocks;
  FreeBlock* spare;
  size_t freed_bytes;
};

struct Shared {
  SpinLock lock;
  FreeBlock* batches[kClasses] = {};
  char* unused = nullptr;
  size_t unused_bytes = 0;
};

constinit Shared shared;
constinit thread_local Cache caches[kClasses] __attribute__((tls_model("initial-exec"))) = {};

void ShareBatch(size_t size_class, FreeBlock* batch) {
  if (batch == nullptr) return;
  const std::lock_guard hold(shared.lock);
  batch->next_batch = std::exchange(shared.batches[size_class], batch);
}

__attribute__((noinline)) FreeBlock* TakeBatch(size_t size_class) {
  if (caches[size_class].spare != nullptr) return std::exchange(caches[size_class].spare, nullptr);
  const size_t size = SizeOf(size_class);
  const size_t bytes = (BatchOf(size_class) * size + 63) / 64 * 64;
  char* fresh = nullptr;
  {
    const std::lock_guard hold(shared.lock);
    if (FreeBlock* batch = shared.batches[size_class]) {
      shared.batches[size_class] = batch->next_batch;
      return batch;
    }
    if (shared.unused_bytes < bytes) {
      shared.unused = static_cast<char*>(MapPages(kMappingBytes));
      shared.unused_bytes = kMappingBytes;
    }
    fresh = std::exchange(shared.unused, shared.unused + bytes);
    shared.unused_bytes -= bytes;
  }
  FreeBlock* batch = nullptr;
  for (size_t i = BatchOf(size_class); i-- > 0;) {
    batch = new (fresh + i * size) FreeBlock{.next = batch, .next_batch = nullptr};
  }
  return batch;
}

// AddressSanitizer sees only the blocks that come from malloc.
constexpr bool kUseMalloc = __has_feature(address_sanitizer);

}  // namespace

void* Allocate(size_t size) {
  if (kUseMalloc) return std::malloc(size);
  if (size > kLargestSmall) return MapPages(size);
  const size_t size_class = ClassOf(size);
  Cache& cache = caches[size_class];
  FreeBlock* block = cache.blocks != nullptr ? cache.blocks : TakeBatch(size_class);
  cache.blocks = block->next;
  cache.freed_bytes -= std::min(cache.freed_bytes, size);
  return block;
}

void Deallocate(void* block, size_t size) {
  if (kUseMalloc) return std::free(block);
  if (size > kLargestSmall) return UnmapPages(block, size);
  const size_t size_class = ClassOf(size);
  Cache& cache = caches[size_class];
  if (cache.freed_bytes >= kBatchBytes) [[unlikely]] {
    ShareBatch(size_class, std::exchange(cache.spare, std::exchange(cache.blocks, nullptr)));
    cache.freed_bytes = 0;
  }
  cache.blocks = new (block) FreeBlock{.next = cache.blocks, .next_batch = nullptr};
  cache.freed_bytes += size;
}

size_t RoundUpToBlock(size_t size) { return size > kLargestSmall ? size : SizeOf(ClassOf(size)); }

void* MapPages(size_t size) {
  const long result = SystemCall(SYS_mmap, nullptr, size, long{PROT_READ | PROT_WRITE},
                                 long{MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE}, -1L, 0L);
  if (result < 0) OutOfMemory();
  return std::bit_cast<void*>(result);
}

void UnmapPages(void* pages, size_t size) { SystemCall(SYS_munmap, pages, size); }

void ReleaseThreadCache() {
  for (size_t size_class = 0; size_class < kClasses; ++size_class) {
    const Cache cache = std::exchange(caches[size_class], {});
    ShareBatch(size_class, cache.blocks);
    ShareBatch(size_class, cache.spare);
  }
}

void OutOfMemory() { Fatal("the analyzer ran out of memory"); }

}  // namespace racegate::base
