// Memory that two processes share, or that one maps twice.

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>

#include "testdata/programs/sync/handover.h"

namespace {

int* MapShared(int file = -1) {
  const int flags = MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0);
  void* cells = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, flags, file, 0);
  REQUIRE(cells != MAP_FAILED);
  return static_cast<int*>(cells);
}

int NewFile() {
  const int file = memfd_create("cells", 0);
  REQUIRE(ftruncate(file, 4096) == 0);
  return file;
}

template <typename Work>
pid_t InChild(Work work) {
  const pid_t child = fork();
  if (child == 0) work(), _exit(0);
  return child;
}

// RACY-REPORT: with no fork or wait between
SCENARIO(result_of_a_child, "unchecked") {
  int* const cells = MapShared();
  for (int round = 0; round < 3; ++round) {
    cells[0] = round;
    const pid_t child = InChild([=] { cells[1] = cells[0] + 1; });
    Use(cells[racy ? 1 : 0]);
    waitpid(child, nullptr, 0);
    REQUIRE(cells[1] == round + 1);
  }
  munmap(cells, 4096);
}

// RACY-REPORT: with no fork or wait between
SCENARIO(results_of_siblings, "unchecked") {
  int* const cells = MapShared();
  for (int own = 1; own <= 3; ++own) {
    InChild([=] { cells[racy ? 1 : own] = own, __atomic_fetch_add(cells, 1, __ATOMIC_RELAXED); });
  }
  while (wait(nullptr) > 0) {
  }
  REQUIRE(cells[0] == 3);
  Use(cells[1] + cells[2] + cells[3]);
}

// RACY-REPORT: with no fork or wait between
SCENARIO(result_of_a_grandchild, "unchecked") {
  const int segment = shmget(IPC_PRIVATE, 4096, 0600);
  int* const cells = static_cast<int*>(shmat(segment, nullptr, 0));
  shmctl(segment, IPC_RMID, nullptr);
  const pid_t child = InChild([=] {
    InChild([=] { cells[0] = 1, shmdt(cells); });
    if (!racy) wait(nullptr);
  });
  siginfo_t ended{};
  waitid(P_PID, child, &ended, WEXITED);
  Use(cells[0]);
}

// RACY-REPORT: through another mapping
SCENARIO(file_mapped_twice, "unchecked") {
  const int file = NewFile();
  int* const first = MapShared(file);
  int* const second = MapShared(file);
  InTurn([=] { first[0] = 1; }, [=] { Use(second[racy ? 0 : 1]); });
  munmap(first, 4096);
}

// RACY-NOTE: if another program maps it too
SCENARIO(file_that_any_program_may_map, "note") {
  int* const cells = MapShared(NewFile());
  if (racy) cells[0] = 1;
  Use(cells[0]);
}

}  // namespace
