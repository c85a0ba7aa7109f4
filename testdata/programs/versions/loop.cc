// A loop for any version of TBB. With the argument "racy", each chunk writes one cell too many.

#include <tbb/parallel_for.h>

#include <string_view>

int main(int, char** argv) {
  static int cells[65];
  const int extra = std::string_view(argv[1]) == "racy" ? 1 : 0;
  for (int round = 0; round < 3; ++round) {
    tbb::parallel_for(tbb::blocked_range<int>(0, 64), [&](const tbb::blocked_range<int>& range) {
      for (int i = range.begin(); i < range.end() + extra; ++i) ++cells[i];  // RACE
    });
  }
  return cells[0] == 3 ? 0 : 1;
}
