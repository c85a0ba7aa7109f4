// Race-free workloads on a pool whose threads wait on a condition variable.

#include "common.h"

int main(int argc, char** argv) {
  using namespace benchmarks;
  return Main(argc, argv, {KernelWorkloads(), IrregularWorkloads(), SyncWorkloads()});
}
