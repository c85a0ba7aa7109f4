#include <thread>

#include "kernels.h"

void Schedule(Kernel* kernel, const float* in, float* out, int count) {
  std::thread worker(kernel, in, out, 0, count / 2);
  kernel(in, out, count / 2, count);
  worker.join();
}
