// Workloads that do nothing but send ITT notifications. Each returns how many it sent.

#include <legacy/ittnotify.h>

#include "command_line.h"
#include "workload.h"

namespace benchmarks {
namespace {

constexpr long kRounds = 2'000'000;

double Lock(Pool&, long) {
  static int mutex;
  __itt_sync_set_name(&mutex, "Mutex", "mutex", __itt_attr_mutex);
  for (long round = 0; round < kRounds; ++round) {
    __itt_notify_sync_prepare(&mutex);
    __itt_notify_sync_acquired(&mutex);
    __itt_notify_sync_releasing(&mutex);
  }
  return 3 * kRounds;
}

double Write(Pool&, long) {
  static long cells[4096];
  for (long round = 0; round < kRounds; ++round) {
    __itt_memory_write(&cells[Scramble(round) % std::size(cells)], sizeof cells[0]);
  }
  return kRounds;
}

}  // namespace
}  // namespace benchmarks

int main(int argc, char** argv) {
  using namespace benchmarks;
  return Main(argc, argv,
              {Workloads{{"sync", "notification", Lock}, {"memory_write", "notification", Write}}});
}
