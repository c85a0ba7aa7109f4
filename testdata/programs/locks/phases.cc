// Lock orders that differ between the phases of a std::barrier, or on the two sides of a latch.

#include <barrier>
#include <latch>

#include "testdata/programs/locks/mutex.h"

namespace {

Mutex first;
Mutex second;

}  // namespace

SCENARIO(standard_barrier, "lock-order") {
  std::barrier phase(2);
  Turn turn;
  RunThreads(
      [&] {
        if (racy) phase.arrive_and_wait();
        Nest(first, second), turn.Pass();  // RACE
        if (!racy) phase.arrive_and_wait();
      },
      [&] { phase.arrive_and_wait(), turn.Await(1), Nest(second, first); });  // RACE
}

SCENARIO(standard_latch, "lock-order") {
  std::latch done(1);
  Turn turn;
  RunThreads(
      [&] {
        if (racy) done.count_down();
        Nest(first, second), turn.Pass();  // RACE
        if (!racy) done.count_down();
      },
      [&] { done.wait(), turn.Await(1), Nest(second, first); });  // RACE
}

SCENARIO(lock_freed_during_its_last_use, "race") {
  auto* mutex = new Mutex;
  Turn turn;
  RunThreads([&] { mutex->Lock(), mutex->Unlock(), turn.Pass(); },  // RACE
             [&] {
               turn.Await(1);
               if (!racy) mutex->Lock(), mutex->Unlock();
               delete mutex;  // RACE
             });
}
