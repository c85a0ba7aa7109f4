// Reports in the kernel author's terms.

#include <ittnotify.h>

#include <cstring>

#include "testdata/programs/windows/workers.h"

namespace {

constexpr int kRows = 64;
constexpr int kColumns = 40;
constexpr int kPitch = 48;
float image[kRows][kPitch];

OUT_OF_LINE void FillColumns(int first, int count) {
  for (auto& row : image) {
    for (int x = first; x < first + count; ++x) row[x] = static_cast<float>(x);
  }
}

}  // namespace

SCENARIO(shape_of_an_overlap, "race") {
  // RACY-REPORT: window 0 writes 12 bytes past its end into window 1, on each of 64 rows
  // RACY-REPORT: in buffer 'image' (64 x 40 elements of 4 bytes), at [0, 20] to [63, 22]
  // RACY-REPORT: none of these bytes is padding
  // RACY-NOT: racegate::Scratch
  racegate::DescribeBuffer("image", image, 4, {kRows, kColumns}, {4 * kPitch, 4});
  RunWindows(2, [](int index) {
    const int width = racy && index == 0 ? 23 : 20;
    for (int y = 0; y < kRows; ++y) {
      for (int x = 0; x < width; ++x) image[y][20 * index + x] = static_cast<float>(x);  // RACE
    }
  });
}

SCENARIO(other_pairs_are_listed_apart, "race") {
  // RACY-REPORT: window 0 writes 12 bytes past its end into window 1, on each of 64 rows
  // RACY-REPORT: 768 bytes in common (64 runs of 12, 192 apart)
  // RACY-REPORT: none of these bytes is padding
  // RACY-REPORT: also windows 1 and 2, 2 and 3
  // RACY-REPORT: (3 times)
  // RACY-NOT: at least 768
  racegate::DescribeBuffer("image", image, 4, {kRows, kColumns}, {4 * kPitch, 4});
  RunWindows(4, [](int index) { FillColumns(10 * index, racy ? 13 : 10); });
}

SCENARIO(launches_are_not_merged, "race") {
  // RACY-REPORT: 768 bytes in common (64 runs of 12, 192 apart), at offset 40 of
  // RACY-REPORT: (2 times)
  // RACY-NOT: also window
  for (volatile int start = 0; start < 40; start = start + 20) {
    OnOneWorker(2, [&](int index) { FillColumns(start + 10 * index, racy ? 13 : 10); });
  }
}

SCENARIO(a_window_counts_whole_across_its_locks, "race") {
  // RACY-REPORT: window 0 writes 4 bytes past its end into window 1, on each of 64 rows
  // RACY-REPORT: (1 time)
  static Mutex progress;
  RunWindows(2, [](int index) {
    for (auto& row : image) {
      std::memset(Opaque(row) + 10 * index, 0, racy ? 44 : 40);  // RACE
      progress.Lock();
      progress.Unlock();
    }
  });
}

// Windows 1 and 2 write the same 52 bytes of each row. But window 0 wrote 36 of them too, and
// its record may stand for window 1's there.
SCENARIO(a_count_that_may_be_short_says_so, "race") {
  // RACY-REPORT: , on each of at least 64 rows
  const volatile int windows = 3;  // Unrolled, each window would have a stack of its own.
  OnOneWorker(windows, [](int index) {
    if (index < 2) return FillColumns(racy ? 4 - 4 * index : 13 * index, 13);
    for (auto& row : image) std::memset(Opaque(row) + (racy ? 0 : 26), 0, 68);  // RACE
  });
}

SCENARIO(thousands_of_pairs_are_not_all_named, "race") {
  // RACY-REPORT: 1 byte in common
  // RACY-REPORT: also windows 1 and 2, 2 and 3, 3 and 4,
  // RACY-REPORT: 8 and 9, and at least
  // RACY-REPORT: (4999 times)
  static char bytes[10'001];
  OnOneWorker(5000, [](int index) {
    std::memset(Opaque(bytes) + 2 * index, 1, racy ? 3 : 2);  // RACE
  });
}

SCENARIO(overlap_in_padding, "race") {
  // RACY-REPORT: all of these bytes are padding
  racegate::DescribeBuffer("image", image, 4, {kRows, kColumns}, {4 * kPitch, 4});
  RunWindows(2, [](int index) {
    Opaque(image[0])[racy ? kColumns + 1 : index] = 1;  // RACE
  });
}

SCENARIO(bad_description_is_noted, "note") {
  // RACY-NOTE: a buffer's description is ignored
  racegate::DescribeBuffer("image", image, racy ? 0 : 4, {kRows}, {4});
  RunWindows(2, [](int index) { Fill(image[index], 4); });
}

SCENARIO(unordered_windows_are_told_apart, "race") {
  // RACY-REPORT: unordered in this run
  // RACY-REPORT: in window 7 of kernel 'blur'
  // RACY-COUNT: 1
  racegate::Launch launch("blur");
  const auto work = [&](int index) {
    racegate::Window window(launch, index);
    Opaque(image[0])[racy ? 0 : index] = 1;  // RACE
  };
  RunThreads([&] { work(3); }, [&] { work(7); });
}

SCENARIO(task_names_the_kernel, "race") {
  // RACY-REPORT: kernel 'sharpen'
  const __itt_domain* domain = __itt_domain_create("kernels");
  __itt_string_handle* name = __itt_string_handle_create("sharpen");
  const auto work = [&](int index) {
    __itt_task_begin(domain, __itt_null, __itt_null, name);
    Opaque(image[0])[racy ? 0 : index] = 1;  // RACE
    __itt_task_end(domain);
  };
  RunThreads([&] { work(0); }, [&] { work(1); });
}

SCENARIO(summary_lists_kernels, "none") {
  // CLEAN-REPORT: 2 launches, 7 windows
  // CLEAN-REPORT: never ran as more than one window, and so were not tested: tiny
  const auto fill = [](int index) { Fill(image[index], 4); };
  RunWindows(3, fill, "split");
  RunWindows(4, fill, "split");
  RunWindows(1, fill, "tiny");
  RunWindows(1, fill, "tiny");
}
