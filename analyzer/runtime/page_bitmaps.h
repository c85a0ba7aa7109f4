// Pending accesses that are too scattered for the probes' table, as one bitmap for each site and
// page. That takes an eighth of the data's size, so it stays in the cache where the shadow cannot.

#ifndef RACEGATE_ANALYZER_RUNTIME_PAGE_BITMAPS_H_
#define RACEGATE_ANALYZER_RUNTIME_PAGE_BITMAPS_H_

#include <cstdint>
#include <cstring>
#include <iterator>
#include <span>

#include "analyzer/engine/epoch.h"
#include "analyzer/engine/page.h"

namespace racegate::runtime {

// Empty when it is zero bytes.
class PageBitmaps {
 public:
  using Masks = uint64_t[engine::kLines];

  bool Full() const { return size_ == kCapacity; }

  // It must not be full.
  void Add(engine::Site site, uintptr_t line, uint64_t mask) {
    const auto page = static_cast<uint32_t>(line / engine::kPageBytes);
    const auto region = static_cast<uint16_t>(line / engine::kPageBytes >> 32);
    for (uint32_t i =
             (page + static_cast<uint32_t>(site) * 0x9e3779b1) * 0x85ebca6b >> (32 - kBucketBits);
         ; ++i) {
      Bucket& bucket = buckets_[i % std::size(buckets_)];
      if (bucket.site == engine::Site{}) [[unlikely]] {
        bucket = {site, page, region, static_cast<uint16_t>(size_)};
        bucket_of_[size_++] = i % std::size(buckets_);
      }
      if (bucket.site == site && bucket.page == page && bucket.region == region) [[likely]] {
        masks_[bucket.index][line / engine::kLineBytes % engine::kLines] |= mask;
        return;
      }
    }
  }

  // Calls visit(site, page's address, masks) for each bitmap, and forgets them.
  template <typename Visitor>
  void Drain(const Visitor& visit) {
    for (uint32_t i = 0; i < size_; ++i) {
      Bucket& bucket = buckets_[bucket_of_[i]];
      visit(bucket.site, (uintptr_t{bucket.region} << 32 | bucket.page) * engine::kPageBytes,
            masks_[i]);
      bucket = {};
      std::memset(masks_[i], 0, sizeof masks_[i]);
    }
    size_ = 0;
  }

 private:
  static constexpr uint32_t kCapacity = 2048;
  static constexpr int kBucketBits = 13;

  struct Bucket {
    engine::Site site;
    uint32_t page;
    uint16_t region;  // The rest of the page's number.
    uint16_t index;
  };

  uint32_t size_;
  uint16_t bucket_of_[kCapacity];
  Bucket buckets_[1 << kBucketBits];
  alignas(64) Masks masks_[kCapacity];
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_PAGE_BITMAPS_H_
