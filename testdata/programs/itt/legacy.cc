// The legacy ITT calls, in a program that racegate did not build. Nothing but the notifications
// orders its threads, or touches its variables.

#include <legacy/ittnotify.h>

#include "testdata/programs/itt/threads.h"

namespace {

long value;
int object;
int other_object;

void Write() {
  __itt_memory_write(&value, sizeof value);
  Use(0);
}

// The program's first notification goes through the static library's stub.
// RACY-COUNT: 1
SCENARIO(read_or_update, "race") {
  OneAfterTheOther([] { __itt_memory_read(&value, sizeof value); },  // RACE
                   [] {
                     __itt_memory_read(&value, sizeof value);
                     if (racy) __itt_memory_update(&value, sizeof value);  // RACE
                   });
}

SCENARIO(ranges_share_a_byte, "race") {
  static char image[4099];
  OneAfterTheOther([] { __itt_memory_write(image + 1, 2049); },             // RACE
                   [] { __itt_memory_write(image + 2050 - racy, 2049); });  // RACE
}

SCENARIO(signal_orders_what_came_before, "race") {
  OneAfterTheOther(
      [] {
        if (racy) __itt_notify_sync_releasing(&object);
        __itt_memory_write(&value, sizeof value);  // RACE
        if (!racy) __itt_notify_sync_releasing(&object);
      },
      [] {
        __itt_notify_sync_acquired(&object);
        __itt_memory_read(&value, sizeof value);  // RACE
      });
}

SCENARIO(cancel_orders_nothing, "race") {
  OneAfterTheOther(
      [] {
        __itt_memory_write(&value, sizeof value);  // RACE
        __itt_notify_sync_releasing(&object);
      },
      [] {
        __itt_notify_sync_prepare(&object);
        if (racy) __itt_notify_sync_cancel(&object);
        if (!racy) __itt_notify_sync_acquired(&object);
        __itt_memory_read(&value, sizeof value);  // RACE
      });
}

// The fast thread arrives for the second round before the slow one has left the first.
SCENARIO(barrier_generations, "race") {
  __itt_sync_set_name(&object, "Barrier", nullptr, __itt_attr_barrier);
  Turn turn;
  const auto arrive = [&](int passes) {
    __itt_notify_sync_releasing(&object);
    turn.Pass();
    turn.Await(passes);
    __itt_notify_sync_acquired(&object);
  };
  RunThreads(
      [&] {
        turn.Await(1);
        if (!racy) Write();
        arrive(2);
        if (racy) __itt_memory_write(&value, sizeof value);  // RACE
        arrive(4);
      },
      [&] {
        arrive(3);
        __itt_memory_read(&value, sizeof value);  // RACE
        arrive(4);
      });
}

void Nest(void* outer, void* inner) {
  __itt_notify_sync_acquired(outer);
  __itt_notify_sync_prepare(inner);
  __itt_notify_sync_acquired(inner);  // RACE: named_mutexes
  __itt_notify_sync_releasing(inner);
  __itt_notify_sync_releasing(outer);
}

// RACY-REPORT: pool
// RACY-REPORT: queue
// RACY-NOT: queue-and-more
SCENARIO(named_mutexes, "lock-order") {
  __itt_sync_set_name(&object, nullptr, "pool", __itt_attr_mutex);
  __itt_notify_sync_name(&other_object, "SpinLock", 8, "queue-and-more", 5, __itt_attr_mutex);
  OneAfterTheOther([] { Nest(&object, &other_object); },
                   [] { racy ? Nest(&other_object, &object) : Nest(&object, &other_object); });
}

// CLEAN-NOTE: paused
SCENARIO(pause_and_resume, "race") {
  __itt_pause();
  if (racy) __itt_resume();
  OneAfterTheOther([] { __itt_memory_write(&value, sizeof value); }, Write);  // RACE
}

SCENARIO(edges_count_during_a_pause, "none") {
  OneAfterTheOther(
      [] {
        Write();
        __itt_pause();
        __itt_notify_sync_releasing(&object);
      },
      [] {
        __itt_notify_sync_acquired(&object);
        __itt_resume();
        Write();
      });
}

// What was found before it stands, and resume does not undo it.
SCENARIO(detach, "race") {
  const auto race = [] { OneAfterTheOther([] { __itt_memory_write(&value, 1); }, Write); };  // RACE
  if (racy) race();
  __itt_detach();
  __itt_resume();
  race();
}

SCENARIO(ignored_thread, "race") {
  OneAfterTheOther(Write, [] {
    if (!racy) __itt_thr_ignore();
    __itt_memory_read(&value, sizeof value);  // RACE
  });
}

// RACY-REPORT: decoder
// RACY-NOT: decoder-and-more
// RACY-REPORT: event decode
// RACY-NOT: event upload
// RACY-REPORT: frame render
// RACY-NOT: frame warm-up
SCENARIO(context, "race") {
  const __itt_frame warm_up = __itt_frame_create("warm-up");
  __itt_frame_begin(warm_up);
  __itt_frame_end(warm_up);
  __itt_frame_begin(__itt_frame_create("render"));
  OneAfterTheOther(
      [] {
        __itt_thr_name_set("decoder-and-more", 7);
        const __itt_event upload = __itt_event_create("upload", 6);
        REQUIRE(upload != 0);
        __itt_event_start(upload);
        __itt_event_start(__itt_event_create("decode", 6));
        __itt_event_end(upload);
        __itt_event_end(0);
        __itt_event_start(123456789);
        Write();
      },
      [] {
        if (racy) __itt_memory_read(&value, sizeof value);  // RACE
      });
}

SCENARIO(states_and_modes_hide_nothing, "race") {
  __itt_state_set(__itt_state_get());
  OneAfterTheOther(Write, [] {
    __itt_thr_mode_set(__itt_thr_prop_quiet, __itt_thr_state_set);
    __itt_obj_mode_set(__itt_obj_prop_ignore, __itt_obj_state_set);
    if (racy) __itt_memory_read(&value, 1);  // RACE
  });
}

}  // namespace
