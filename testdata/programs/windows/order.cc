// What orders windows, and what does not.

#include <legacy/ittnotify.h>
#include <semaphore.h>

#include "testdata/programs/windows/workers.h"

namespace {

char row[256];
int total;

}  // namespace

SCENARIO(overlap_is_found_in_any_schedule, "race") {
  // RACY-REPORT: ordered only by this run's schedule
  // RACY-REPORT: of kernel 'fill'
  // RACY-REPORT: window 0 writes 1 byte past its end into window 1
  const auto fill = [](int index) {
    for (int i = 0; i < 32 + racy; ++i) row[32 * index + i] = static_cast<char>(i);  // RACE
  };
  RunWindows(4, fill, "fill");
}

SCENARIO(reading_a_neighbours_output, "race") {
  static char input[8];
  RunWindows(4, [](int index) {
    const char left = Opaque(racy ? row : input)[index];  // RACE
    Opaque(row)[index + 1] = left;                        // RACE
  });
}

SCENARIO(launches_are_ordered_with_each_other_and_the_launcher, "none") {
  for (int round = 0; round < 3; ++round) {
    Fill(row, sizeof row);
    RunWindows(4, [&](int index) { Fill(row + 32 * ((index + round) % 4), 32); });
  }
}

SCENARIO(code_between_windows_keeps_this_runs_order, "none") {
  racegate::Launch launch("kernel");
  for (int index = 0; index < 4; ++index) {
    ++*Opaque(&total);
    Fill(row, sizeof row);
    racegate::Window window(launch, index);
    Fill(row + index, 1);
  }
}

SCENARIO(schedulers_atomics_between_windows_order_nothing, "race") {
  static int next;
  racegate::Launch launch("kernel");
  for (int index; (index = __atomic_fetch_add(&next, 1, __ATOMIC_SEQ_CST)) < 4;) {
    racegate::Window window(launch, index);
    Opaque(row)[racy ? index / 2 : index] = 1;  // RACE
  }
}

SCENARIO(missing_wait_is_still_found, "race") {
  // RACY-NOT: ordered only by this run's schedule
  static int done;
  Turn turn;
  RunThreads(
      [&] {
        OnOneWorker(2, [](int index) { Opaque(row)[index] = 1; });  // RACE
        __atomic_store_n(&done, 1, __ATOMIC_RELEASE);
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        if (!racy) Use(__atomic_load_n(&done, __ATOMIC_ACQUIRE));
        OnOneWorker(2, [](int index) { Use(Opaque(row)[index]); });  // RACE
      });
}

SCENARIO(launchs_end_does_not_wait, "race") {
  Turn turn;
  Mutex mutex;
  racegate_launch launch = racegate_launch_begin("kernel");
  RunThreads(
      [&] {
        mutex.Lock();
        racegate_window_begin(launch, 0);
        *Opaque(&total) = 1;  // RACE
        racegate_window_end(launch);
        mutex.Unlock();
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        if (!racy) mutex.Lock();
        racegate_launch_end(launch);
        Use(*Opaque(&total));  // RACE
        if (!racy) mutex.Unlock();
      });
}

// RACY-REPORT: a window began after its launch had ended
SCENARIO(window_after_its_launchs_end, "unchecked") {
  const racegate_launch launch = racegate_launch_begin("kernel");
  if (racy) racegate_launch_end(launch);
  racegate_window_begin(launch, 0);
  *Opaque(&total) = 1;
  racegate_window_end(launch);
  racegate_launch_end(launch);
}

SCENARIO(two_open_launches_do_not_hide_each_others_overlaps, "race") {
  racegate::Launch first("first");
  racegate::Launch second("second");
  for (int step = 0; step < 3 && (racy || step < 2); ++step) {
    racegate::Window window(step == 1 ? second : first, step);
    *Opaque(&total) = step;  // RACE
  }
}

SCENARIO(nested_windows_overlap, "race") {
  // RACY-REPORT: of kernel 'inner'
  OnOneWorker(2, [](int outer) {
    const auto fill = [&](int inner) {
      Opaque(row)[4 * outer + (racy ? inner / 2 : inner)] = 1;  // RACE
    };
    RunWindows(4, fill, "inner");
  });
}

SCENARIO(nested_windows_of_different_parents_overlap, "race") {
  OnOneWorker(2, [](int outer) {
    RunWindows(2, [&](int inner) { Opaque(row)[(racy ? 1 : 2) * outer + inner] = 1; });  // RACE
  });
}

SCENARIO(nested_launches_are_ordered_within_their_window, "race") {
  OnOneWorker(2, [](int outer) {
    Fill(row + 8 * outer, 8);
    RunWindows(2, [&](int inner) { Opaque(row)[8 * outer + inner] = 1; });  // RACE
    RunWindows(2, [&](int inner) { Use(Opaque(row)[8 * outer + 1 - inner]); });
    Use(Opaque(row)[racy ? 0 : 8 * outer]);  // RACE
  });
}

SCENARIO(common_lock_excludes, "race") {
  static Mutex locks[2];
  RunWindows(4, [](int index) {
    Mutex& lock = locks[racy ? index % 2 : 0];
    lock.Lock();
    ++*Opaque(&total);  // RACE
    lock.Unlock();
  });
}

SCENARIO(lock_does_not_order, "race") {
  static Mutex lock;
  RunWindows(2, [](int index) {
    lock.Lock();
    lock.Unlock();
    Opaque(row)[racy ? 0 : index] = 1;  // RACE
    lock.Lock();
    lock.Unlock();
  });
}

SCENARIO(launchers_lock_does_not_exclude_its_windows, "race") {
  static Mutex lock;
  lock.Lock();
  RunWindows(2, [](int index) { Opaque(row)[racy ? 0 : index] = 1; });  // RACE
  lock.Unlock();
}

SCENARIO(lock_around_each_window_excludes, "race") {
  static Mutex locks[2];
  racegate::Launch launch("outer");
  for (int index = 0; index < 2; ++index) {
    Mutex& lock = locks[racy ? index : 0];
    lock.Lock();
    {
      racegate::Window window(launch, index);
      OnOneWorker(2, [](int inner) { Opaque(row)[inner] = 1; });  // RACE
    }
    lock.Unlock();
  }
}

SCENARIO(locked_access_does_not_hide_an_unlocked_one, "race") {
  static Mutex lock;
  RunWindows(2, [](int index) {
#pragma nounroll
    for (int step = 0; step < 2; ++step) {
      const bool locked = *Opaque(&step) + index > 0 || !racy;
      if (locked) lock.Lock();
      ++*Opaque(&total);  // RACE
      if (locked) lock.Unlock();
    }
  });
}

SCENARIO(reader_lock_excludes_only_writers, "race") {
  static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
  RunWindows(4, [](int index) {
    const bool writes = index == 2;
    writes && !racy ? pthread_rwlock_wrlock(&lock) : pthread_rwlock_rdlock(&lock);
    Use(*Opaque(&total));             // RACE
    if (writes) *Opaque(&total) = 1;  // RACE
    pthread_rwlock_unlock(&lock);
  });
}

SCENARIO(annotated_spin_lock_does_not_order, "race") {
  static bool held;
  __itt_sync_set_name(&held, "SpinLock", "totals", __itt_attr_mutex);
  const auto add = [] {
    __itt_notify_sync_prepare(&held);
    while (__atomic_exchange_n(&held, true, __ATOMIC_ACQUIRE)) sched_yield();
    __itt_notify_sync_acquired(&held);
    ++*Opaque(&total);
    __itt_notify_sync_releasing(&held);
    __atomic_store_n(&held, false, __ATOMIC_RELEASE);
  };
  RunWindows(2, [&](int index) {
    add();
    Opaque(row)[racy ? 0 : index] = 1;  // RACE
    add();
  });
}

SCENARIO(condition_variable_orders_the_window_that_it_wakes, "race") {
  static Mutex lock;
  static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
  static bool ready;
  racegate::Launch launch("kernel");
  Turn turn;
  RunThreads(
      [&] {
        racegate::Window window(launch, 0);
        turn.Await(1);
        if (!racy) *Opaque(&total) = 1;
        lock.Lock();
        ready = true;
        pthread_cond_signal(&changed);
        lock.Unlock();
        if (racy) *Opaque(&total) = 2;  // RACE
        lock.Lock(), lock.Unlock();
        turn.Pass();
      },
      [&] {
        racegate::Window window(launch, 1);
        lock.Lock();
        turn.Pass();
        while (!*Opaque(&ready)) pthread_cond_wait(&changed, lock.native());
        lock.Unlock();
        turn.Await(2);
        lock.Lock(), lock.Unlock();
        Use(*Opaque(&total));  // RACE
      });
}

SCENARIO(atomics_do_not_race, "race") {
  RunWindows(4, [](int index) {
    __atomic_fetch_add(&total, 1, __ATOMIC_RELAXED);  // RACE
    if (racy && index == 3) Use(*Opaque(&total));     // RACE
  });
}

SCENARIO(release_and_acquire_order, "race") {
  static int flag;
  RunWindows(2, [](int index) {
    if (index == 0) {
      *Opaque(&total) = 1;  // RACE
      __atomic_store_n(&flag, 1, __ATOMIC_RELEASE);
    } else {
      Use(racy ? __atomic_load_n(&flag, __ATOMIC_RELAXED)
               : __atomic_load_n(&flag, __ATOMIC_ACQUIRE));
      Use(*Opaque(&total));  // RACE
    }
  });
}

SCENARIO(release_publishes_only_what_came_before, "race") {
  static int flag;
  RunWindows(2, [](int index) {
    if (index == 0) {
      if (racy) __atomic_store_n(&flag, 1, __ATOMIC_RELEASE);
      *Opaque(&total) = 1;  // RACE
      if (!racy) __atomic_store_n(&flag, 1, __ATOMIC_RELEASE);
    } else {
      Use(__atomic_load_n(&flag, __ATOMIC_ACQUIRE));
      Use(*Opaque(&total));  // RACE
    }
  });
}

SCENARIO(order_passes_along_a_wavefront, "race") {
  static int flags[40];
  RunWindows(40, [](int index) {
    if (index > 0 && !(racy && index == 20)) {
      Use(__atomic_load_n(&flags[index - 1], __ATOMIC_ACQUIRE));
    }
    if (index == 0) *Opaque(&total) = 1;    // RACE
    if (index == 39) Use(*Opaque(&total));  // RACE
    __atomic_store_n(&flags[index], 1, __ATOMIC_RELEASE);
  });
}

SCENARIO(last_window_combines, "race") {
  static int finished;
  RunWindows(100, [](int index) {
    Opaque(row)[index] = 1;  // RACE
    const int before = racy ? __atomic_fetch_add(&finished, 1, __ATOMIC_RELEASE)
                            : __atomic_fetch_add(&finished, 1, __ATOMIC_ACQ_REL);
    for (int i = 0; before == 99 && i < 100; ++i) total += row[i];  // RACE
  });
}

SCENARIO(progress_counter_does_not_hide_an_overlap, "race") {
  static int finished;
  RunWindows(100, [](int index) {
    Opaque(row)[index - (racy && index == 77)] = 1;  // RACE
    __atomic_fetch_add(&finished, 1, __ATOMIC_SEQ_CST);
  });
}

SCENARIO(fences_order, "race") {
  static int flag;
  RunWindows(2, [](int index) {
    if (index == 0) {
      if (racy) __atomic_thread_fence(__ATOMIC_RELEASE);
      *Opaque(&total) = 1;  // RACE
      if (!racy) __atomic_thread_fence(__ATOMIC_RELEASE);
      __atomic_store_n(&flag, 1, __ATOMIC_RELAXED);
    } else {
      Use(__atomic_load_n(&flag, __ATOMIC_RELAXED));
      __atomic_thread_fence(__ATOMIC_ACQUIRE);
      Use(*Opaque(&total));  // RACE
    }
  });
}

SCENARIO(semaphore_orders, "race") {
  static sem_t ready;
  sem_init(&ready, 0, 0);
  RunWindows(2, [](int index) {
    if (index == 0) {
      *Opaque(&total) = 1;  // RACE
      sem_post(&ready);
    } else {
      if (!racy) sem_wait(&ready);
      Use(*Opaque(&total));  // RACE
    }
  });
}

SCENARIO(barrier_between_windows_orders, "race") {
  static pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 2);
  racegate::Launch launch("kernel");
  const auto work = [&](int index) {
    racegate::Window window(launch, index);
    Opaque(row)[index] = 1;  // RACE
    if (!racy) pthread_barrier_wait(&barrier);
    Use(Opaque(row)[1 - index]);  // RACE
  };
  RunThreads([&] { work(0); }, [&] { work(1); });
}

SCENARIO(launchs_start_and_end_rule_out_a_lock_cycle, "lock-order") {
  static Mutex first;
  static Mutex second;
  const auto nest = [](Mutex& outer, Mutex& inner) {
    outer.Lock();
    inner.Lock();  // RACE
    inner.Unlock();
    outer.Unlock();
  };
  static sem_t to_worker;
  static sem_t to_launcher;
  static racegate_launch launch;
  sem_init(&to_worker, 0, 0);
  sem_init(&to_launcher, 0, 0);
  RunThreads(
      [&] {
        nest(first, second);
        launch = racegate_launch_begin("kernel");
        sem_post(&to_worker);
        sem_wait(&to_launcher);
        if (racy) nest(first, second);
        racegate_launch_end(launch);
        nest(first, second);
      },
      [&] {
        sem_wait(&to_worker);
        racegate_window_begin(launch, 0);
        nest(second, first);
        racegate_window_end(launch);
        sem_post(&to_launcher);
      });
}

SCENARIO(lock_cycle_between_windows, "lock-order") {
  static Mutex locks[2];
  RunWindows(2, [](int index) {
    const int outer = racy ? index : 0;
    locks[outer].Lock();
    locks[1 - outer].Lock();  // RACE
    locks[1 - outer].Unlock();
    locks[outer].Unlock();
  });
}
