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
constexpr size_t kHugePageBytes = size_t{2} << 20;
// A process that needs no more than this is better off with small pages, and no zeroes to write.
constexpr size_t kBytesInSmallPages = size_t{4} << 20;
constexpr size_t kBatchBytes = 4096;
// Large blocks that are kept for reuse, since mapping and unmapping cost far more than filling one.
constexpr size_t kLargestKept = size_t{1} << 20;
constexpr size_t kMostKeptBytes = size_t{8} << 20;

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
  FreeBlock* batches[ClassOf(kLargestKept) + 1] = {};  // Those of large blocks have one each.
  size_t kept_bytes = 0;
  char* unused = nullptr;
  size_t unused_bytes = 0;
  size_t mapped_bytes = 0;
};

constinit Shared shared;
constinit thread_local Cache caches[kClasses] __attribute__((tls_model("initial-exec"))) = {};

void ShareBatch(size_t size_class, FreeBlock* batch) {
  if (batch == nullptr) return;
  const std::lock_guard hold(shared.lock);
  batch->next_batch = std::exchange(shared.batches[size_class], batch);
}

// The shadow is visited at random, so much of its time would go to page faults and page walks.
char* MapHugePage() {
  auto* const mapped = static_cast<char*>(MapPages(2 * kHugePageBytes));
  const size_t lead = -std::bit_cast<uintptr_t>(mapped) % kHugePageBytes;
  if (lead != 0) UnmapPages(mapped, lead);
  UnmapPages(mapped + lead + kHugePageBytes, kHugePageBytes - lead);
  SystemCall(SYS_madvise, mapped + lead, kHugePageBytes, long{MADV_HUGEPAGE});
  return mapped + lead;
}

__attribute__((noinline)) FreeBlock* TakeBatch(size_t size_class) {
  if (caches[size_class].spare != nullptr) return std::exchange(caches[size_class].spare, nullptr);
  const size_t size = SizeOf(size_class);
  {
    const std::lock_guard hold(shared.lock);
    if (FreeBlock* batch = shared.batches[size_class]) {
      shared.batches[size_class] = batch->next_batch;
      return batch;
    }
  }
  auto* fresh = static_cast<char*>(AllocateForGood(BatchOf(size_class) * size));
  FreeBlock* batch = nullptr;
  for (size_t i = BatchOf(size_class); i-- > 0;) {
    batch = new (fresh + i * size) FreeBlock{.next = batch, .next_batch = nullptr};
  }
  return batch;
}

__attribute__((noinline)) void* AllocateLarge(size_t size) {
  size = RoundUpToBlock(size);
  if (size <= kLargestKept) {
    const std::lock_guard hold(shared.lock);
    if (FreeBlock*& kept = shared.batches[ClassOf(size)]; kept != nullptr) {
      shared.kept_bytes -= size;
      return std::exchange(kept, kept->next_batch);
    }
  }
  return MapPages(size);
}

__attribute__((noinline)) void DeallocateLarge(void* block, size_t size) {
  size = RoundUpToBlock(size);
  if (size <= kLargestKept) {
    const std::lock_guard hold(shared.lock);
    if (shared.kept_bytes + size <= kMostKeptBytes) {
      shared.kept_bytes += size;
      FreeBlock*& kept = shared.batches[ClassOf(size)];
      kept = new (block) FreeBlock{.next = nullptr, .next_batch = kept};
      return;
    }
  }
  UnmapPages(block, size);
}

// AddressSanitizer sees only the blocks that come from malloc.
constexpr bool kUseMalloc = __has_feature(address_sanitizer);

}  // namespace

void* AllocateForGood(size_t size) {
  size = (size + 127) / 128 * 128;
  const std::lock_guard hold(shared.lock);
  if (shared.unused_bytes < size) {
    shared.mapped_bytes += shared.unused_bytes = kHugePageBytes;
    shared.unused = shared.mapped_bytes > kBytesInSmallPages
                        ? MapHugePage()
                        : static_cast<char*>(MapPages(kHugePageBytes));
  }
  shared.unused_bytes -= size;
  return std::exchange(shared.unused, shared.unused + size);
}

void* Allocate(size_t size) {
  if (kUseMalloc) return std::malloc(size);
  if (size > kLargestSmall) return AllocateLarge(size);
  const size_t size_class = ClassOf(size);
  Cache& cache = caches[size_class];
  FreeBlock* block = cache.blocks != nullptr ? cache.blocks : TakeBatch(size_class);
  cache.blocks = block->next;
  __builtin_prefetch(cache.blocks, 1);
  cache.freed_bytes -= std::min(cache.freed_bytes, size);
  return block;
}

void Deallocate(void* block, size_t size) {
  if (kUseMalloc) return std::free(block);
  if (size > kLargestSmall) return DeallocateLarge(block, size);
  const size_t size_class = ClassOf(size);
  Cache& cache = caches[size_class];
  if (cache.freed_bytes >= kBatchBytes) [[unlikely]] {
    ShareBatch(size_class, std::exchange(cache.spare, std::exchange(cache.blocks, nullptr)));
    cache.freed_bytes = 0;
  }
  cache.blocks = new (block) FreeBlock{.next = cache.blocks, .next_batch = nullptr};
  cache.freed_bytes += size;
}

size_t RoundUpToBlock(size_t size) { return size > kLargestKept ? size : SizeOf(ClassOf(size)); }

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
