// Reports in the kernel author's terms.

#include <ittnotify.h>

#include "testdata/programs/windows/workers.h"

namespace {

constexpr int kRows = 64;
constexpr int kColumns = 40;
constexpr int kPitch = 48;
float image[kRows][kPitch];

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
