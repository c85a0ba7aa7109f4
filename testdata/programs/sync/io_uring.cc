// Handing work over through an io_uring.

#include <liburing.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "testdata/programs/sync/handover.h"

namespace {

struct Ring : io_uring {
  explicit Ring(unsigned flags = 0) { REQUIRE(io_uring_queue_init(4, this, flags) == 0); }
  ~Ring() { io_uring_queue_exit(this); }

  template <typename Prepare>
  void Submit(uint64_t tag, Prepare prepare) {
    io_uring_sqe* entry = io_uring_get_sqe(this);
    prepare(entry);
    entry->user_data = tag;
    REQUIRE(io_uring_submit(this) >= 0);
  }
  void SubmitNothing(uint64_t tag = 1) { Submit(tag, io_uring_prep_nop); }

  // With the library's call, and not the inline test before it.
  void Reap() {
    io_uring_cqe* done = nullptr;
    REQUIRE(io_uring_wait_cqe_nr(this, &done, 1) == 0);
    io_uring_cqe_seen(this, done);
  }
};

// RACY-REPORT: Produce
SCENARIO(submit_then_wait, "race") {
  Ring ring;
  HandOver([&] { ring.SubmitNothing(); }, [&] { ring.Reap(); });
}

// RACY-REPORT: Produce
SCENARIO(submit_then_poll_inline, "race") {
  Ring ring(IORING_SETUP_SQE128 | IORING_SETUP_CQE32);
  for (int i = 0; i < 11; ++i) ring.SubmitNothing(i), ring.Reap();
  HandOver([&] { ring.SubmitNothing(); },
           [&] {
             while (io_uring_cq_ready(&ring) == 0) usleep(50);
           });
}

// The second request never ends, so nothing tells the reaper that it has been submitted.
// RACY-REPORT: Produce
SCENARIO(only_completed_requests_order, "race") {
  Ring ring;
  const int silent = eventfd(0, 0);
  Turn turn;
  RunThreads(
      [&] {
        if (!racy) Produce();
        ring.SubmitNothing(1);
        if (racy) Produce();
        ring.Submit(2, [&](io_uring_sqe* entry) { io_uring_prep_poll_add(entry, silent, 1); });
        turn.Pass();
        turn.Await(2);  // The kernel cancels the requests of a thread that ends.
      },
      [&] { turn.Await(1), ring.Reap(), Consume(), turn.Pass(); });
}

// RACY-REPORT: Produce
SCENARIO(message_to_another_ring, "race") {
  Ring from;
  Ring to;
  HandOver(
      [&] {
        from.Submit(
            1, [&](io_uring_sqe* entry) { io_uring_prep_msg_ring(entry, to.ring_fd, 0, 7, 0); });
      },
      [&] { to.Reap(); });
}

// RACY-REPORT: Produce
SCENARIO(ring_reads_what_was_written, "race") {
  Ring ring;
  const int event = eventfd(0, 0);
  uint64_t count = 0;
  HandOver([&] { eventfd_write(event, 1); },
           [&] {
             ring.Submit(
                 1, [&](io_uring_sqe* entry) { io_uring_prep_read(entry, event, &count, 8, 0); });
             ring.Reap();
           });
}

// RACY-REPORT: Produce
SCENARIO(ring_writes_what_is_read, "race") {
  Ring ring;
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  HandOver(
      [&] {
        ring.Submit(1, [&](io_uring_sqe* entry) { io_uring_prep_write(entry, ends[1], "", 1, 0); });
        ring.Reap();
      },
      [&] { REQUIRE(read(ends[0], new char, 1) == 1); });
}

// Each thread's ring is mapped where the last one was.
// RACY-REPORT: Produce
SCENARIO(rings_at_one_address, "race") {
  const auto work = [] {
    Ring ring;
    ring.SubmitNothing(), ring.Reap();
    if (racy) Produce();
  };
  InTurn(work, work);
}

// RACY-REPORT: Produce
SCENARIO(ring_without_the_library, "race") {
  io_uring_params setup{};
  const int file = static_cast<int>(syscall(SYS_io_uring_setup, 4, &setup));
  const auto map = [&](off_t offset, size_t size) {
    void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
    REQUIRE(mapped != MAP_FAILED);
    return static_cast<unsigned*>(mapped);
  };
  unsigned* words = map(IORING_OFF_SQ_RING, setup.sq_off.array + 4 * sizeof(unsigned));
  auto* entries = reinterpret_cast<io_uring_sqe*>(map(IORING_OFF_SQES, 4 * sizeof(io_uring_sqe)));
  HandOver(
      [&] {
        io_uring_prep_nop(&entries[3]);
        words[setup.sq_off.array / 4] = 3;
        __atomic_store_n(&words[setup.sq_off.tail / 4], 1, __ATOMIC_RELEASE);
        REQUIRE(syscall(SYS_io_uring_enter, file, 1, 0, 0, nullptr, 0) == 1);
      },
      [&] {
        while (__atomic_load_n(&words[setup.cq_off.tail / 4], __ATOMIC_ACQUIRE) == 0) usleep(50);
      });
}

}  // namespace
