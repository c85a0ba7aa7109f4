// A two-dimensional tensor whose rows are padded on the right, so that a vector may run past them.

#ifndef RACEGATE_TESTDATA_KERNELS_TENSOR_H_
#define RACEGATE_TESTDATA_KERNELS_TENSOR_H_

#include <racegate/annotations.h>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace kernels {

constexpr int RoundUp(int value, int step) { return (value + step - 1) / step * step; }

template <typename T>
class Tensor {
 public:
  // Reports give `name`, and coordinates in place of byte offsets.
  Tensor(const char* name, int width, int height, int padding = 0)
      : name_(name),
        width_(width),
        height_(height),
        stride_(width + padding),
        elements_(static_cast<size_t>(stride_) * height + kSlack) {
    racegate::DescribeBuffer(name, row(0), sizeof(T), {height, width},
                             {stride_ * sizeof(T), sizeof(T)});
  }

  Tensor(const Tensor& other)
      : Tensor(other.name_, other.width_, other.height_, other.stride_ - other.width_) {
    std::ranges::copy(other.elements_, elements_.begin());
  }
  Tensor(Tensor&&) = default;

  int width() const { return width_; }
  int height() const { return height_; }

  T* row(int y) { return &elements_[static_cast<size_t>(y) * stride_]; }
  const T* row(int y) const { return &elements_[static_cast<size_t>(y) * stride_]; }

 private:
  // Keeps a faulty kernel's last vector inside the allocation.
  static constexpr int kSlack = 64;

  const char* name_;
  int width_;
  int height_;
  int stride_;  // In elements.
  std::vector<T> elements_;
};

}  // namespace kernels

#endif  // RACEGATE_TESTDATA_KERNELS_TENSOR_H_
