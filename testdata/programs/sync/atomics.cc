// The C++ memory model.

#include "testdata/programs/sync/handover.h"

namespace {

constexpr int kRelaxed = __ATOMIC_RELAXED;
constexpr int kAcquire = __ATOMIC_ACQUIRE;
constexpr int kRelease = __ATOMIC_RELEASE;

int flag;

void Publish() { __atomic_store_n(&flag, 1, kRelease); }
void Observe() { Use(__atomic_load_n(&flag, kAcquire)); }
void Peek() { Use(__atomic_load_n(&flag, kRelaxed)); }

}  // namespace

// RACY-REPORT: Produce
SCENARIO(release_and_acquire, "race") { HandOver(Publish, Observe); }

// RACY-REPORT: Produce
SCENARIO(relaxed_load, "race") {
  InTurn([] { Produce(), Publish(); }, [] { racy ? Peek() : Observe(), Consume(); });
}

// RACY-REPORT: Produce
SCENARIO(relaxed_store, "race") {
  InTurn([] { Produce(), racy ? __atomic_store_n(&flag, 1, kRelaxed) : Publish(); },
         [] { Observe(), Consume(); });
}

// RACY-REPORT: Produce
SCENARIO(fences, "race") {
  HandOver([] { __atomic_thread_fence(kRelease), __atomic_store_n(&flag, 1, kRelaxed); },
           [] { Peek(), __atomic_thread_fence(kAcquire); });
}

// RACY-REPORT: Produce
SCENARIO(acquire_fence_too_early, "race") {
  InTurn([] { Produce(), Publish(); },
         [] {
           if (!racy) Peek();
           __atomic_thread_fence(kAcquire);
           Peek(), Consume();
         });
}

// RACY-REPORT: Produce
SCENARIO(signal_fence, "race") {
  InTurn([] { Produce(), Publish(); },
         [] {
           Peek();
           racy ? __atomic_signal_fence(kAcquire) : __atomic_thread_fence(kAcquire);
           Consume();
         });
}

// RACY-REPORT: Produce
SCENARIO(release_sequence, "race") {
  InTurn([] { Produce(), Publish(); },
         [] {
           racy ? __atomic_store_n(&flag, 2, kRelaxed)
                : Use(__atomic_add_fetch(&flag, 1, kRelaxed));
         },
         [] { Observe(), Consume(); });
}

// RACY-REPORT: Produce
SCENARIO(failure_order, "race") {
  InTurn([] { Produce(), Publish(); },
         [] {
           int expected = 0;
           REQUIRE(
               racy ? !__atomic_compare_exchange_n(&flag, &expected, 2, false, kAcquire, kRelaxed)
                    : !__atomic_compare_exchange_n(&flag, &expected, 2, false, kAcquire, kAcquire));
           Consume();
         });
}

// RACY-REPORT: Produce
SCENARIO(atomic_against_plain, "race") {
  InTurn([] { racy ? Produce() : __atomic_store_n(&payload, 1, kRelaxed); },
         [] { Use(__atomic_load_n(&payload, kRelaxed)); });
}

// RACY-REPORT: Produce
SCENARIO(through_libatomic, "race") {
  struct Wide {
    long words[4];
  };
  static Wide shared;
  Wide sent{};
  Wide received{};
  // libatomic's own mutex must order nothing.
  InTurn([&] { Produce(), __atomic_store(&shared, &sent, kRelease); },
         [&] { __atomic_load(&shared, &received, racy ? kRelaxed : kAcquire), Consume(); });
}

// RACY-REPORT: Produce
SCENARIO(static_local, "race") {
  const auto initialize = [] {
    static const int kOnce = (racy ? void() : Produce(), *Opaque(&flag));
    Use(kOnce);
  };
  InTurn([&] { initialize(), racy ? Produce() : void(); }, [&] { initialize(), Consume(); });
}

// A fence publishes only what comes before it.
SCENARIO(update_after_fence, "race") {
  int* hits = Opaque(new int(0));
  const auto count = [&] { __atomic_fetch_add(hits, 1, kRelaxed); };  // RACE
  InTurn(
      [&] {
        if (!racy) count();
        __atomic_thread_fence(kRelease);
        __atomic_store_n(&flag, 1, kRelaxed);
        if (racy) count();
      },
      [&] {
        Observe();
        delete hits;  // RACE
      });
}

// Each owner's update is ordered before the deletion only because the next one reads it.
SCENARIO(count_dropped_after_fence, "race") {
  int* owners = Opaque(new int(3));
  const auto drop = [&] {
    if (!racy) __atomic_thread_fence(kRelease);
    if (__atomic_fetch_sub(owners, 1, kRelaxed) != 1) return;  // RACE
    __atomic_thread_fence(kAcquire);
    delete owners;  // RACE
  };
  InTurn(drop, drop, drop);
}
