// Stopping the world where the membarrier system call is forbidden.

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <iterator>

#include "testdata/programs/sync/handover.h"

namespace {

// For this thread, and those that it starts.
void ForbidMembarrier() {
  sock_filter filter[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                          BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
                          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog program{std::size(filter), filter};
  REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

char* MapPage() {
  return static_cast<char*>(
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

// Each munmap stops the world, while the other thread keeps entering the runtime.
SCENARIO(sandbox_from_the_start, "race") {
  ForbidMembarrier();
  char* const page = MapPage();
  Turn turn;
  RunThreads(
      [&] {
        for (int i = 0; i < 20'000; ++i) free(Opaque(static_cast<char*>(malloc(8))));
        if (racy) Use(*page);  // RACE
        turn.Pass(), turn.Await(2);
      },
      [&] {
        for (int i = 0; i < 2000; ++i) munmap(MapPage(), 4096);
        turn.Await(1);
        munmap(page, 4096);  // RACE
        turn.Pass();
      });
}

// RACY-REPORT: membarrier
SCENARIO(sandbox_entered_beside_a_thread, "unchecked") {
  if (!racy) ForbidMembarrier();
  RunThreads([] { ForbidMembarrier(), munmap(MapPage(), 4096); });
}

}  // namespace
