// Real library code: Eigen's NEON matrix product, split over two threads.

#include <Eigen/Core>

#include "testdata/harness/scenario.h"

SCENARIO(halves_of_a_product, "race") {
  constexpr int kSize = 48;
  constexpr int kHalf = kSize / 2;
  const Eigen::MatrixXf a = Eigen::MatrixXf::Constant(kSize, kSize, 2);
  const Eigen::MatrixXf b = Eigen::MatrixXf::Constant(kSize, kSize, 3);
  Eigen::MatrixXf c(kSize, kSize);
  const auto multiply = [&](int first, int columns) {
    c.middleCols(first, columns).noalias() = a * b.middleCols(first, columns);  // RACE
  };
  RunThreads([&] { multiply(0, racy ? kHalf + 1 : kHalf); }, [&] { multiply(kHalf, kHalf); });
  REQUIRE(racy || (c.array() == 6 * kSize).all());
}
