// Ordinary C++: containers, virtual calls, exceptions, atomics, and loops that run long enough to
// be treated as hot.

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <map>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "fixed_memory.h"

namespace {

struct Filter {
  virtual ~Filter() = default;
  virtual void Apply(std::vector<float>& row) const = 0;
};

struct Blur : Filter {
  void Apply(std::vector<float>& row) const override {
    std::adjacent_difference(row.begin(), row.end(), row.begin(),
                             [](float a, float b) { return (a + b) / 2; });
  }
};

struct Limit : Filter {
  void Apply(std::vector<float>& row) const override {
    for (float& value : row) value = std::min(value, 900.0F);
    if (row.size() % 7 == 0) throw std::length_error(std::to_string(row.size()));
  }
};

std::atomic<int> rows_done;

int FilterRows() {
  const std::vector<std::shared_ptr<Filter>> filters = {std::make_shared<Blur>(),
                                                        std::make_shared<Limit>()};
  std::map<std::string, float> sums;
  for (size_t size = 500; size < 560; ++size) {
    std::vector<float> row(size);
    for (size_t i = 0; i < size; ++i) row[i] = static_cast<float>(i * size % 1009);
    try {
      for (const std::shared_ptr<Filter>& filter : filters) filter->Apply(row);
      rows_done.fetch_add(1, std::memory_order_acq_rel);
    } catch (const std::length_error& error) {
      std::sort(row.begin(), row.end());
      sums[error.what()] = std::accumulate(row.begin(), row.end(), 0.0F);
    }
  }
  for (const auto& [name, sum] : sums) std::printf("%s %f\n", name.c_str(), sum);
  return rows_done.load() == 52 ? 0 : 1;
}

}  // namespace

int main() { return RunOnFixedStack(FilterRows); }
