// liburcu. The build chooses the flavor, and whether the read side is inline.

#if defined(FLAVOR_QSBR)
#include <urcu-qsbr.h>
#elif defined(FLAVOR_BP)
#include <urcu-bp.h>
#else
#include <urcu.h>
#endif
#include <urcu/rculfhash.h>
#include <urcu/rculist.h>

// The inline forms of these compile only as C.
#undef _LGPL_SOURCE
#include <urcu/lfstack.h>
#include <urcu/wfcqueue.h>

#include "testdata/programs/sync/handover.h"

namespace {

struct Table {
  rcu_head head;
  cds_list_head link;
  cds_lfht_node in_hash;
  cds_wfcq_node in_queue;
  cds_lfs_node in_stack;
  int value = 1;
};

Table* current = new Table;
bool updates_have_ended;

[[gnu::noinline]] void Read(const Table* table) { Use(table->value); }
[[gnu::noinline]] void Reuse(Table* table) { table->value = 0; }

// Registering takes a lock, so the threads do that before and after all else. A QSBR thread is
// online only while it reads.
template <typename Reader, typename Updater>
void AsRcuThreads(Reader reader, Updater updater) {
  static int arrived;
  const auto meet = [](int count) {
    __atomic_fetch_add(&arrived, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&arrived, __ATOMIC_RELAXED) < count) usleep(50);
  };
  const auto registered = [&](auto& function, bool is_updater) {
    return [&, is_updater] {
      rcu_register_thread();
      rcu_thread_offline();
      meet(2);
      function();
      if (is_updater) __atomic_store_n(&updates_have_ended, true, __ATOMIC_RELAXED);
      meet(4);
      rcu_unregister_thread();
    };
  };
  RunThreads(registered(reader, false), registered(updater, true));
}

struct Section {
  Section() {
    rcu_thread_online();
    rcu_read_lock();
  }
  ~Section() {
    rcu_read_unlock();
    rcu_thread_offline();
  }
};

void ReadCurrent() {
  for (bool is_last = false; !is_last; usleep(100)) {
    is_last = __atomic_load_n(&updates_have_ended, __ATOMIC_RELAXED);
    const Section section;
    Read(rcu_dereference(current));
  }
}

// RACY-REPORT: Reuse
SCENARIO(grace_period, "race") {
  AsRcuThreads(ReadCurrent, [] {
    for (int i = 0; i < 10; ++i) {
      Table* old = current;
      rcu_assign_pointer(current, new Table);
      if (!racy) synchronize_rcu();
      Reuse(racy ? current : old);
    }
  });
}

// RACY-REPORT: Reuse
SCENARIO(pointer_used_after_its_section, "race") {
  Table* first = current;
  AsRcuThreads(
      [&] {
        {
          const Section section;
          Read(rcu_dereference(current));
        }
        if (racy) Read(first);
      },
      [] {
        usleep(10'000);
        Table* old = rcu_xchg_pointer(&current, new Table);
        synchronize_rcu();
        Reuse(old);
      });
}

// RACY-REPORT: Reuse
SCENARIO(callback_then_barrier, "race") {
  static Table* retired[10];
  static Turn called;
  AsRcuThreads(ReadCurrent, [] {
    for (Table*& old : retired) {
      old = rcu_xchg_pointer(&current, new Table);
      const Section section;
      call_rcu(&old->head, [](rcu_head* head) {
        Reuse(caa_container_of(head, Table, head));
        called.Pass();
      });
    }
    racy ? called.Await(10) : rcu_barrier();
    for (const Table* old : retired) REQUIRE(old->value == 0);
  });
}

// RACY-REPORT: Reuse
SCENARIO(list, "race") {
  static CDS_LIST_HEAD(tables);
  static Table* last = new Table;
  cds_list_add_rcu(&last->link, &tables);
  AsRcuThreads(
      [] {
        for (int i = 0; i < 30; ++i, usleep(100)) {
          const Section section;
          Table* each = nullptr;
          cds_list_for_each_entry_rcu(each, &tables, link) Read(each);
        }
      },
      [] {
        if (racy) return Reuse(last);
        for (int i = 0; i < 5; ++i) {
          auto* table = new Table;
          cds_list_add_rcu(&table->link, &tables);
          usleep(200);
          cds_list_del_rcu(&table->link);
          synchronize_rcu();
          delete table;
        }
      });
}

// The faulty twins fill the node in after they have put it in.
template <typename Put, typename Get>
void PassNode(Put put, Get get) {
  AsRcuThreads(
      [&] {
        auto* table = new Table;
        {
          const Section section;
          put(table);
        }
        if (racy) Reuse(table);
      },
      [&] {
        for (;; usleep(100)) {
          const Section section;
          if (const Table* table = get()) return Read(table);
        }
      });
}

// RACY-REPORT: Reuse
SCENARIO(hash_table, "race") {
  cds_lfht* hash = cds_lfht_new(4, 4, 0, 0, nullptr);
  const auto matches = [](cds_lfht_node* node, const void*) {
    return caa_container_of(node, Table, in_hash)->value >= 0 ? 1 : 0;
  };
  PassNode([&](Table* table) { cds_lfht_add(hash, 7, &table->in_hash); },
           [&]() -> Table* {
             cds_lfht_iter found;
             cds_lfht_lookup(hash, 7, matches, nullptr, &found);
             return found.node != nullptr ? caa_container_of(found.node, Table, in_hash) : nullptr;
           });
}

// RACY-REPORT: Reuse
SCENARIO(queue, "race") {
  cds_wfcq_head head;
  cds_wfcq_tail tail;
  cds_wfcq_init(&head, &tail);
  PassNode(
      [&](Table* table) {
        cds_wfcq_node_init(&table->in_queue);
        cds_wfcq_enqueue({.h = &head}, &tail, &table->in_queue);
      },
      [&]() -> Table* {
        cds_wfcq_node* node = cds_wfcq_dequeue_blocking(&head, &tail);
        return node != nullptr ? caa_container_of(node, Table, in_queue) : nullptr;
      });
}

// RACY-REPORT: Reuse
SCENARIO(stack, "race") {
  cds_lfs_stack stack;
  cds_lfs_init(&stack);
  PassNode([&](Table* table) { cds_lfs_push({.s = &stack}, &table->in_stack); },
           [&]() -> Table* {
             cds_lfs_head* all = cds_lfs_pop_all_blocking(&stack);
             return all != nullptr ? caa_container_of(&all->node, Table, in_stack) : nullptr;
           });
}

// Only the library's macros make a volatile variable atomic.
SCENARIO(shared_and_volatile, "race") {
  static int shared;
  RunThreads([] { CMM_STORE_SHARED(shared, 1); },
             [] { racy ? Use(*static_cast<volatile int*>(&shared)) : void(); },  // RACE
             [] { Use(CMM_LOAD_SHARED(shared)); });
}

}  // namespace
