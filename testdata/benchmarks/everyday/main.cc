// Race-free workloads in the shapes of everyday code, each on two threads.

#include "common.h"

int main(int argc, char** argv) {
  using namespace benchmarks;
  return Main(argc, argv,
              {KernelWorkloads(), CallsWorkloads(), ScatteredWorkloads(), SyncWorkloads()});
}
