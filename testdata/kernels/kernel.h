// A kernel works on a rectangle of indices, which a scheduler cuts into windows.

#ifndef RACEGATE_TESTDATA_KERNELS_KERNEL_H_
#define RACEGATE_TESTDATA_KERNELS_KERNEL_H_

#include <algorithm>

namespace kernels {

// The indices [x0, x1) by [y0, y1). `index` numbers the windows of a launch from 0.
struct Window {
  int x0;
  int x1;
  int y0;
  int y1;
  int index;
};

// How a kernel may be cut: into strips of `grain` columns or rows, the last perhaps narrower.
struct Split {
  enum Axis { kColumns, kRows };

  int count() const { return ((axis == kColumns ? width : height) + grain - 1) / grain; }

  Window window(int index) const {
    const int begin = index * grain;
    if (axis == kColumns) return {begin, std::min(begin + grain, width), 0, height, index};
    return {0, width, begin, std::min(begin + grain, height), index};
  }

  int width;
  int height;
  Axis axis;
  int grain;
};

class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual const char* name() const = 0;
  virtual Split split() const = 0;

  // Called once for each window, on any thread and in any order.
  virtual void run(const Window& window) = 0;
};

}  // namespace kernels

#endif  // RACEGATE_TESTDATA_KERNELS_KERNEL_H_
