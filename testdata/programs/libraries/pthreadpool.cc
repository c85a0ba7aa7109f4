// Debian's prebuilt pthreadpool.

#include <pthreadpool.h>

#include "testdata/harness/scenario.h"

namespace {

int cells[256];

template <typename Body>
void WithPool(size_t threads, const Body& body) {
  pthreadpool_t pool = threads != 0 ? pthreadpool_create(threads) : nullptr;
  body(pool);
  pthreadpool_destroy(pool);
}

// The racy twin has no pool, so its caller runs every tile.
// RACY-REPORT: of kernel 'pthreadpool'
// RACY-REPORT: ordered only by this run's schedule
SCENARIO(tiles_overlap, "race") {
  WithPool(racy ? 0 : 3, [](pthreadpool_t pool) {
    const auto fill = [](void*, size_t start, size_t count) {
      for (size_t i = 0; i < count + racy; ++i) ++Opaque(cells)[start + i];  // RACE
    };
    for (int round = 0; round < 20; ++round) {
      for (int& cell : cells) *Opaque(&cell) = round;
      pthreadpool_parallelize_1d_tile_1d(pool, fill, nullptr, 250, 16, 0);
      REQUIRE(racy || *Opaque(cells + 249) == round + 1);
    }
  });
}

// Each of the two tiles waits for the other, so a worker runs one.
SCENARIO(workers_follow_the_launcher, "race") {
  WithPool(2, [](pthreadpool_t pool) {
    for (int round = 0; round < 3; ++round) {
      Turn turn;
      cells[0] = cells[1] = round;
      const auto add = [&](size_t i) {
        turn.Pass(), turn.Await(2);
        ++Opaque(cells)[racy ? 0 : i];  // RACE
      };
      pthreadpool_parallelize_1d(pool, add, 2);
      Use(*Opaque(cells) + *Opaque(cells + 1));
    }
  });
}

// CLEAN-REPORT: 1 launch, 64 windows
SCENARIO(task_gets_all_its_arguments, "none") {
  WithPool(2, [](pthreadpool_t pool) {
    const auto visit = [](void* context, size_t i, size_t j, size_t k, size_t l, size_t m, size_t n,
                          size_t rows, size_t columns) {
      static_cast<int*>(context)[32 * i + 16 * j + 8 * k + 4 * l + 2 * (m / 3) + n / 5] =
          static_cast<int>(10 * rows + columns);
    };
    pthreadpool_parallelize_6d_tile_2d(pool, visit, cells, 2, 2, 2, 2, 5, 9, 3, 5, 0);
    REQUIRE(cells[0] == 35 && cells[61] == 34 && cells[62] == 25 && cells[63] == 24);
  });
}

}  // namespace
