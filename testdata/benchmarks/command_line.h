// The command line of the benchmark programs.
//
//   PROGRAM list                    prints "NAME GROUP" for each workload
//   PROGRAM NAME [SCALE [overlap]]  runs one with SCALE times the work, and prints a checksum
//
// The checksum must not depend on the tool that it runs under. WORKLOAD_THREADS sets the size of a
// pool. With `overlap`, neighbouring windows share an index, which makes every workload of the
// groups "kernel" and "library" race.

#ifndef RACEGATE_TESTDATA_BENCHMARKS_COMMAND_LINE_H_
#define RACEGATE_TESTDATA_BENCHMARKS_COMMAND_LINE_H_

#include <cinttypes>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace benchmarks {

inline int pool_threads = 2;
inline bool overlap = false;

struct Workload {
  // One that starts its own threads.
  Workload(const char* name, const char* group, uint64_t (*work)(long scale))
      : name(name),
        group(group),
        run([work](long scale) { std::printf("%" PRIu64 "\n", work(scale)); }) {}

  template <typename Pool>
  Workload(const char* name, const char* group, double (*work)(Pool& pool, long scale))
      : name(name), group(group), run([work](long scale) {
          Pool pool(pool_threads, overlap);
          std::printf("%.9g\n", work(pool, scale));
        }) {}

  const char* name;
  const char* group;
  std::function<void(long scale)> run;
};

using Workloads = std::vector<Workload>;

inline int Main(int argc, char** argv, std::initializer_list<Workloads> lists) {
  const std::string_view name = argc > 1 ? argv[1] : "list";
  if (const char* setting = std::getenv("WORKLOAD_THREADS"))
    pool_threads = static_cast<int>(std::strtol(setting, nullptr, 10));
  const long scale = argc > 2 ? std::strtol(argv[2], nullptr, 10) : 1;
  overlap = argc > 3;
  for (const Workloads& list : lists) {
    for (const Workload& workload : list) {
      if (name == "list") std::printf("%s %s\n", workload.name, workload.group);
      if (name == workload.name && pool_threads > 0 && scale > 0) {
        workload.run(scale);
        return 0;
      }
    }
  }
  if (name == "list") return 0;
  std::fprintf(stderr, "usage: %s list | NAME [SCALE [overlap]]\n", argv[0]);
  return 2;
}

}  // namespace benchmarks

#endif  // RACEGATE_TESTDATA_BENCHMARKS_COMMAND_LINE_H_
