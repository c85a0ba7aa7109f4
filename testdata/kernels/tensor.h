// A two-dimensional tensor whose rows are padded on the right, so that a vector may run past them.

#ifndef RACEGATE_TESTDATA_KERNELS_TENSOR_H_
#define RACEGATE_TESTDATA_KERNELS_TENSOR_H_

#include <cstddef>
#include <vector>

namespace kernels {

constexpr int RoundUp(int value, int step) { return (value + step - 1) / step * step; }

template <typename T>
class Tensor {
 public:
  Tensor(int width, int height, int padding = 0)
      : width_(width),
        height_(height),
        stride_(width + padding),
        elements_(static_cast<size_t>(stride_) * height + kSlack) {}

  int width() const { return width_; }
  int height() const { return height_; }

  // The number of elements from one row to the next.
  int stride() const { return stride_; }

  T* row(int y) { return &elements_[static_cast<size_t>(y) * stride_]; }
  const T* row(int y) const { return &elements_[static_cast<size_t>(y) * stride_]; }

 private:
  // Keeps a faulty kernel's last vector inside the allocation.
  static constexpr int kSlack = 64;

  int width_;
  int height_;
  int stride_;
  std::vector<T> elements_;
};

}  // namespace kernels

#endif  // RACEGATE_TESTDATA_KERNELS_TENSOR_H_
