// Locks that are nested while no other thread can know of them yet.

#include "testdata/programs/locks/mutex.h"

namespace {

Mutex registry;
Mutex* listed[200];

void List(Mutex* entry, int index = 0) {
  entry->Lock();
  registry.Lock();
  listed[index] = entry;
  registry.Unlock();
  entry->Unlock();
}

void VisitAll() {
  registry.Lock();
  for (Mutex* entry : listed) {
    if (entry != nullptr) entry->Lock(), entry->Unlock();
  }
  registry.Unlock();
}

// CLEAN-REPORT: still unknown to other threads
// RACY-REPORT: VisitAll
SCENARIO(locked_before_it_is_listed, "lock-order") {
  InTurn(
      [] {
        auto* entry = new Mutex;
        List(entry);
        if (racy) List(entry);
      },
      VisitAll);
}

// RACY-REPORT: VisitAll
SCENARIO(listed_before_it_is_first_locked, "lock-order") {
  InTurn(
      [] {
        auto* entry = new Mutex;
        pthread_mutex_init(&entry->native, nullptr);
        if (racy) registry.Lock(), listed[0] = entry, registry.Unlock();
        List(entry);
      },
      VisitAll);
}

// RACY-REPORT: VisitAll
SCENARIO(listed_while_it_is_held, "lock-order") {
  InTurn(
      [] {
        auto* entry = new Mutex;
        entry->Lock();
        registry.Lock(), listed[0] = entry, registry.Unlock();
        if (racy) registry.Lock(), registry.Unlock();
        entry->Unlock();
      },
      VisitAll);
}

// Letting go of a lock that nobody else knows publishes nothing. So many fill the compact graph.
// RACY-REPORT: VisitAll
SCENARIO(filled_in_under_its_lock, "lock-order") {
  InTurn(
      [] {
        for (int i = 0; i < 200; ++i) {
          auto* entry = new Mutex;
          entry->Lock(), entry->Unlock();
          for (int round = 0; round <= (racy && i == 150 ? 1 : 0); ++round) List(entry, i);
        }
      },
      VisitAll);
}

SCENARIO(new_lock_taken_inside_the_registry, "lock-order") {
  InTurn(
      [] {
        registry.Lock();
        listed[0] = new Mutex;
        if (racy) registry.Unlock(), registry.Lock();
        pthread_mutex_lock(&listed[0]->native);  // RACE
        listed[0]->Unlock();
        registry.Unlock();
      },
      [] {
        registry.Lock();
        Mutex* entry = listed[0];
        registry.Unlock();
        List(entry);
      });
}

}  // namespace
