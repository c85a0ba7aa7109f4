// Lock cycles that can deadlock, each beside a look-alike that cannot.

#include <threads.h>

#include <new>

#include "testdata/programs/locks/mutex.h"

namespace {

Mutex first;
Mutex second;
Mutex third;

}  // namespace

SCENARIO(inversion, "lock-order") {
  InTurn([] { Nest(first, second); },                                // RACE
         [] { racy ? Nest(second, first) : Nest(first, second); });  // RACE
}

SCENARIO(three_locks, "lock-order") {
  InTurn([] { Nest(first, second); },                              // RACE
         [] { Nest(second, third); },                              // RACE
         [] { racy ? Nest(third, first) : Nest(first, third); });  // RACE
}

SCENARIO(under_a_common_lock, "lock-order") {
  static Mutex other;
  Mutex& gate = racy ? other : third;
  InTurn([] { third.Lock(), Nest(first, second), third.Unlock(); },  // RACE
         [&] { gate.Lock(), Nest(second, first), gate.Unlock(); });  // RACE
}

SCENARIO(under_a_lock_that_has_ended, "lock-order") {
  static Mutex gates[2];
  Mutex& gate = gates[racy ? 1 : 0];
  InTurn([] { gates[0].Lock(), Nest(first, second), gates[0].Unlock(); },  // RACE
         [&] { gate.Lock(), Nest(second, third), gate.Unlock(); },         // RACE
         [] {
           for (Mutex& each : gates)
             each.Lock(), each.Unlock(), pthread_mutex_destroy(&each.native);
           Mutex local[8];
           for (Mutex& each : local) Nest(each, third);
           Nest(third, first);  // RACE
         });
}

namespace {

// Only the first of one thread's nestings, if any, can stand at once with the other thread's.
void CloseACycleAfter(int phases) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 2);
  Turn turn;
  RunThreads(
      [&] {
        for (int i = 0; i < phases; ++i) {
          if (*Opaque(&i) > 0 || racy) Nest(first, second);  // RACE: long_ago
          pthread_barrier_wait(&barrier);
        }
        turn.Pass();
      },
      [&] {
        Nest(second, third);  // RACE: long_ago
        for (int i = 0; i < phases; ++i) pthread_barrier_wait(&barrier);
      },
      [&] { turn.Await(1), Nest(third, first); });  // RACE: long_ago
}

}  // namespace

SCENARIO(long_ago, "lock-order") { CloseACycleAfter(100); }

// RACY-REPORT: recurred too often
SCENARIO(too_long_ago, "unchecked") { CloseACycleAfter(7000); }

SCENARIO(on_one_thread, "lock-order") {
  const auto forward = [] { Nest(first, second); };   // RACE
  const auto backward = [] { Nest(second, first); };  // RACE
  racy ? InTurn(forward, backward) : InTurn([&] { forward(), backward(); });
}

SCENARIO(ordered_by_a_join, "lock-order") {
  const auto forward = [] { Nest(first, second); };   // RACE
  const auto backward = [] { Nest(second, first); };  // RACE
  racy ? InTurn(forward, backward) : (InTurn(forward), InTurn(backward));
}

SCENARIO(ordered_by_a_barrier, "lock-order") {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, racy ? 1 : 2);
  Turn turn;
  const auto meet = [&] { pthread_barrier_wait(&barrier); };
  RunThreads([&] { Nest(first, second), turn.Pass(), racy ? void() : meet(); },  // RACE
             [&] { turn.Await(1), meet(), Nest(second, first); });               // RACE
}

SCENARIO(try_and_timed_locks, "lock-order") {
  const timespec later = InAMinute();
  InTurn([] { Nest(first, second); },  // RACE
         [&] {
           second.Lock();
           REQUIRE(pthread_mutex_trylock(&first.native) == 0), first.Unlock();
           REQUIRE(pthread_mutex_timedlock(&first.native, &later) == 0), first.Unlock();
           if (racy) first.Lock(), first.Unlock();  // RACE
           second.Unlock();
         });
}

// The pair that closes the cycle is among the last that its thread nests.
SCENARIO(one_pair_among_thousands, "lock-order") {
  constexpr int kAccounts = 100;
  static Mutex accounts[kAccounts];
  InTurn(
      [] {
        for (int low = 0; low < kAccounts; ++low) {
          for (int high = low + 1; high < kAccounts; ++high)
            Nest(accounts[low], accounts[*Opaque(&high)]);  // RACE
        }
      },
      [] { Nest(accounts[racy ? 98 : 97], accounts[racy ? 97 : 98]); });  // RACE
}

SCENARIO(one_pair_among_thousands_that_end, "lock-order") {
  constexpr int kAccounts = 100;
  static Mutex accounts[kAccounts];
  const auto end = [] { pthread_mutex_destroy(&accounts[98].native), accounts[98] = {}; };
  InTurn(
      [] {
        for (int low = 0; low < kAccounts; ++low) {
          for (int high = low + 1; high < kAccounts; ++high)
            Nest(accounts[low], accounts[*Opaque(&high)]);  // RACE
        }
        third.Lock(), third.Unlock();
      },
      [&] {
        third.Lock(), third.Unlock();  // The end is then no race.
        if (!racy) end();
        Nest(accounts[98], accounts[97]);  // RACE
        end();
      });
}

SCENARIO(readers, "lock-order") {
  static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
  InTurn(
      [] {
        pthread_rwlock_rdlock(&table);
        first.Lock(), first.Unlock();  // RACE
        pthread_rwlock_unlock(&table);
      },
      [] {
        first.Lock();
        racy ? pthread_rwlock_wrlock(&table) : pthread_rwlock_rdlock(&table);  // RACE
        pthread_rwlock_unlock(&table);
        first.Unlock();
      });
}

SCENARIO(rebuilt_at_the_same_address, "lock-order") {
  InTurn([] { Nest(first, second), third.Lock(), third.Unlock(); },  // RACE
         [] {
           third.Lock(), third.Unlock();
           if (!racy) new (Opaque(&second)) Mutex;
           Nest(second, first);  // RACE
         });
}

SCENARIO(relocking_after_a_wait, "lock-order") {
  static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  const auto wait = [] {
    const timespec past{};
    first.Lock(), second.Lock();
    pthread_cond_timedwait(&never, racy ? &first.native : &second.native, &past);  // RACE
    second.Unlock(), first.Unlock();
  };
  InTurn(wait, wait);
}

SCENARIO(c11_mutexes, "lock-order") {
  static mtx_t locks[2];
  for (mtx_t& lock : locks) mtx_init(&lock, mtx_plain);
  const auto nest = [](int outer) {
    mtx_lock(&locks[outer]);
    mtx_lock(&locks[1 - outer]);  // RACE
    for (mtx_t& lock : locks) mtx_unlock(&lock);
  };
  InTurn([&] { nest(0); }, [&] { nest(racy ? 1 : 0); });
}

// RUN-FLAGS: --strict-lock-order
SCENARIO(strict_order, "lock-order") {
  Nest(first, second);            // RACE
  if (racy) Nest(second, first);  // RACE
}
