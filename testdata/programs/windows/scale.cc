// Many windows, or many launches. `scale SHAPE COUNT` prints the most memory that it had, in KiB.
// With -DUNMARKED it does the same work with no marks.

#ifdef UNMARKED
#undef __RACEGATE__
#endif

#include <pthread.h>
#include <racegate/annotations.h>
#include <sys/resource.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <vector>

namespace {

constexpr int kWidth = 16;
std::vector<float> output;
const auto weights = std::make_shared<std::vector<float>>(1024, 2.0F);
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
std::atomic<int> ready;
std::atomic<int> finished;
int total;

void Compute(int index, const std::vector<float>& from) {
  float sum = 0;
  for (const float weight : from) sum += weight;
  for (int i = 0; i < kWidth; ++i) output[index * kWidth + i] = sum;
}

void RunWindow(std::string_view shape, int index) {
  if (shape == "copy") {
    const auto copy = weights;
    return Compute(index, *copy);
  }
  if (shape == "count") {
    if (index == 100) ready = 1;
    if (ready > 1) abort();
  }
  Compute(index, *weights);
  if (shape == "count") ++finished;
  if (shape == "lock") {
    pthread_mutex_lock(&mutex);
    ++total;
    pthread_mutex_unlock(&mutex);
  }
}

void RunLaunch(std::string_view shape, int windows) {
  const racegate::Launch launch("scale");
  for (int index = 0; index < windows; ++index) {
    const racegate::Window window(launch, index);
    RunWindow(shape, index);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string_view shape = argv[1];
  const int count = static_cast<int>(std::strtol(argv[2], nullptr, 10));
  const int windows = shape == "launches" ? 4 : count;
  output.resize(static_cast<size_t>(windows) * kWidth);
  for (int done = 0; done < count; done += windows) RunLaunch(shape, windows);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("peak %ld\n", usage.ru_maxrss);
  return output.back() == 2048 ? 0 : 1;
}
