// Races of statements that have become scattered, so that their accesses skip their streams.

#include <sys/mman.h>

#include <cstddef>
#include <cstdlib>
#include <mutex>
#include <utility>
#include <vector>

#include "testdata/programs/sync/handover.h"

extern "C" {
void AnnotateIgnoreReadsBegin(const char* file, int line);
void AnnotateIgnoreReadsEnd(const char* file, int line);
}

namespace {

// Calls use(index) in no order, often enough for its statements to become scattered.
template <typename Use>
void WarmUp(unsigned size, const Use& use) {
  for (unsigned i = 0; i < 4000; ++i) use((i * i * i * 0x9e3779b1 >> 8) % size);
}

// The last of `places` comes from the same call as the others, and so has their stack.
template <typename Place, typename Use>
void WarmUpAndThen(std::vector<Place>& others, Place* last, const Use& use) {
  std::vector<Place*> places;
  WarmUp(others.size(), [&](unsigned index) { places.push_back(&others[index]); });
  places.push_back(last);
  for (Place* place : places) use(place);
}

struct Pixel {
  int red;
  int green;
  int blue;
};

}  // namespace

SCENARIO(store_in_a_short_critical_section, "race") {
  int shared = 0;
  std::mutex mine;
  std::mutex other;
  InTurn(
      [&] {
        std::vector<int> own(1 << 16);
        WarmUpAndThen(own, &shared, [&](int* place) {
          const std::lock_guard hold(mine);
          *place = 1;  // RACE
        });
      },
      [&] {
        const std::lock_guard hold(racy ? other : mine);
        Use(shared);  // RACE
      });
}

SCENARIO(logged_store_before_the_release_of_a_large_block, "race") {
  int cells[2] = {};
  InTurn(
      [&] {
        std::vector<int> own(1 << 16);
        WarmUpAndThen(own, &cells[0], [](int* place) {
          *Opaque(place) = 1;  // RACE
        });
        std::free(Opaque(std::malloc(64 << 20)));
      },
      [&] {
        Use(cells[racy ? 0 : 1]);  // RACE
      });
}

// The write gives the block a log, which the read must not enter while reads are ignored.
SCENARIO(ignored_read_beside_a_logged_write, "race") {
  alignas(64) int cells[2] = {};
  InTurn(
      [&] {
        cells[1] = 1;  // RACE
      },
      [&] {
        std::vector<int> own(1 << 16);
        int uses = 0;
        WarmUpAndThen(own, cells, [&](int* place) {
          if (++uses == 3000 && !racy) AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
          *Opaque(place) = 1;
          const int* read = place == cells ? place + 1 : &own[(place - own.data()) ^ 99];
          Use(*Opaque(read));  // RACE
        });
        if (!racy) AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
      });
}

// The three stores share one probe, and only the last has new bytes.
SCENARIO(one_new_field_of_several, "race") {
  Pixel shared[2] = {};
  InTurn(
      [&] {
        std::vector<Pixel> own(1 << 16);
        WarmUpAndThen(own, &shared[0], [](Pixel* pixel) {
          Opaque(pixel)->red = 1;
          Opaque(pixel)->green = 1;
          Pixel& again = *Opaque(pixel);
          again.red = 2;
          again.green = 3;
          again.blue = 4;  // RACE
        });
      },
      [&] {
        Use(shared[racy ? 0 : 1].blue);  // RACE
      });
}

namespace {

struct Row {
  alignas(256) char cells[256];
};

template <size_t kIndex>
__attribute__((noinline)) void StoreCell(Row& row) {
  row.cells[kIndex] = 1;  // RACE
}

template <size_t... kIndexes>
void StoreCells(Row& row, std::index_sequence<kIndexes...>) {
  (StoreCell<kIndexes>(row), ...);
}

}  // namespace

// RACY-REPORT: (200 times)
SCENARIO(more_sites_on_one_block_than_one_batch_holds, "race") {
  Row shared{};
  InTurn(
      [&] {
        std::vector<Row> own(1 << 12);
        WarmUpAndThen(own, &shared,
                      [](Row* row) { StoreCells(*row, std::make_index_sequence<200>()); });
      },
      [&] {
        const Row copy = racy ? shared : Row{};  // RACE
        Use(Opaque(&copy)->cells[0]);
      });
}

// The filter covers 256 MiB, and starts again while the racing read is in a log.
SCENARIO(logged_read_before_the_filter_is_full, "race") {
  constexpr size_t kBlocks = 140'000;
  constexpr size_t kBlockBytes = 2048;
  auto* const wide = static_cast<char*>(
      mmap(nullptr, kBlocks * kBlockBytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  char cells[2] = {};
  InTurn(
      [&] {
        for (size_t i = 0; i < kBlocks; ++i) {
          const char* place = wide + i * 7919 % kBlocks * kBlockBytes + i * i % 61;
          Use(*Opaque(i == 130'000 ? cells : place));  // RACE
        }
      },
      [&] {
        cells[racy ? 0 : 1] = 1;  // RACE
      });
}
