// The pointers and containers of prebuilt liburcu. Putting a node in releases it, and a thread that
// is given the node acquires it.

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "annotations/support/interpose.h"
#include "annotations/support/signal.h"

namespace racegate::annotations {
namespace {

// A call that would have blocked returns all ones in place of a node.
bool IsNode(const void* pointer) { return runtime::Address(pointer) + 1 > 1; }

void Publish(void* node) {
  if (IsNode(node)) runtime::Release(Modelled(node));
}

void* Obtained(void* node) {
  if (IsNode(node)) runtime::Acquire(Modelled(node));
  return node;
}

// Readers may load the variable in inline code, or pass its value to the library.
void PublishIn(void** variable, void* node) {
  runtime::Release(Atomic(variable));
  Publish(node);
}

void* ObtainedFrom(void** variable, void* node) {
  runtime::Acquire(Atomic(variable));
  return Obtained(node);
}

using Matches = int (*)(void* node, const void* key);

// A hash table shows nodes to the program before it returns one.
struct Search {
  static int Match(void* node, const void* search) {
    const auto [matches, key] = *static_cast<const Search*>(search);
    return matches(Obtained(node), key);
  }

  Matches matches;
  const void* key;
};

// The start of `struct cds_lfht_iter`.
struct Iterator {
  void* node;
};

// Inline code walks what these stacks give up, and a node begins with its link.
void* ObtainedList(void* first) {
  for (void* node = first; node != nullptr;) node = *static_cast<void**>(Obtained(node));
  return first;
}

}  // namespace

#define RACEGATE_URCU(result, name, parameters) \
  RACEGATE_INTERPOSE("liburcu", #name, result, name, parameters)

#define RACEGATE_URCU_POINTERS(prefix)                                                           \
  RACEGATE_URCU(void*, prefix##_dereference_sym, (void* node)) {                                 \
    return Obtained(real_##prefix##_dereference_sym(node));                                      \
  }                                                                                              \
  RACEGATE_URCU(void*, prefix##_set_pointer_sym, (void** variable, void* node)) {                \
    PublishIn(variable, node);                                                                   \
    return real_##prefix##_set_pointer_sym(variable, node);                                      \
  }                                                                                              \
  RACEGATE_URCU(void*, prefix##_xchg_pointer_sym, (void** variable, void* node)) {               \
    PublishIn(variable, node);                                                                   \
    return ObtainedFrom(variable, real_##prefix##_xchg_pointer_sym(variable, node));             \
  }                                                                                              \
  RACEGATE_URCU(void*, prefix##_cmpxchg_pointer_sym, (void** variable, void* old, void* node)) { \
    PublishIn(variable, node);                                                                   \
    return ObtainedFrom(variable, real_##prefix##_cmpxchg_pointer_sym(variable, old, node));     \
  }

RACEGATE_URCU_POINTERS(rcu)
RACEGATE_URCU_POINTERS(urcu_bp)

RACEGATE_URCU(void, cds_lfht_add, (void* table, unsigned long hash, void* node)) {
  Publish(node);
  real_cds_lfht_add(table, hash, node);
}

#define RACEGATE_URCU_ADDS(name)                                                                   \
  RACEGATE_URCU(void*, name,                                                                       \
                (void* table, unsigned long hash, Matches matches, const void* key, void* node)) { \
    const Search search{matches, key};                                                             \
    Publish(node);                                                                                 \
    return real_##name(table, hash, Search::Match, &search, node);                                 \
  }

RACEGATE_URCU_ADDS(cds_lfht_add_unique)
RACEGATE_URCU_ADDS(cds_lfht_add_replace)

RACEGATE_URCU(int, cds_lfht_replace,
              (void* table, Iterator* old, unsigned long hash, Matches matches, const void* key,
               void* node)) {
  Publish(node);
  return real_cds_lfht_replace(table, old, hash, matches, key, node);
}

RACEGATE_URCU(void, cds_lfht_lookup,
              (void* table, unsigned long hash, Matches matches, const void* key,
               Iterator* found)) {
  const Search search{matches, key};
  real_cds_lfht_lookup(table, hash, Search::Match, &search, found);
}

RACEGATE_URCU(void, cds_lfht_next_duplicate,
              (void* table, Matches matches, const void* key, Iterator* found)) {
  const Search search{matches, key};
  real_cds_lfht_next_duplicate(table, Search::Match, &search, found);
}

#define RACEGATE_URCU_STEPS(name)                             \
  RACEGATE_URCU(void, name, (void* table, Iterator* found)) { \
    real_##name(table, found);                                \
    Obtained(found->node);                                    \
  }

RACEGATE_URCU_STEPS(cds_lfht_first)
RACEGATE_URCU_STEPS(cds_lfht_next)

// Results and other arguments are passed on as words, whether or not there are any.
#define RACEGATE_URCU_PUTS(name)                             \
  RACEGATE_URCU(long, name, (void* container, void* node)) { \
    Publish(node);                                           \
    return real_##name(container, node);                     \
  }
#define RACEGATE_URCU_GETS(name, obtained) \
  RACEGATE_URCU(void*, name, (long a, long b, long c)) { return obtained(real_##name(a, b, c)); }

RACEGATE_URCU(bool, cds_wfcq_enqueue, (void* head, void* tail, void* node)) {
  Publish(node);
  return real_cds_wfcq_enqueue(head, tail, node);
}

RACEGATE_URCU_PUTS(cds_lfq_enqueue_rcu)
RACEGATE_URCU_PUTS(cds_lfs_push)
RACEGATE_URCU_PUTS(cds_lfs_push_rcu)
RACEGATE_URCU_PUTS(cds_wfq_enqueue)
RACEGATE_URCU_PUTS(cds_wfs_push)

RACEGATE_URCU_GETS(cds_lfq_dequeue_rcu, Obtained)
RACEGATE_URCU_GETS(cds_lfs_pop_blocking, Obtained)
RACEGATE_URCU_GETS(cds_lfs_pop_rcu, Obtained)
RACEGATE_URCU_GETS(__cds_lfs_pop, Obtained)
RACEGATE_URCU_GETS(cds_wfcq_dequeue_blocking, Obtained)
RACEGATE_URCU_GETS(cds_wfcq_dequeue_with_state_blocking, Obtained)
RACEGATE_URCU_GETS(__cds_wfcq_dequeue_blocking, Obtained)
RACEGATE_URCU_GETS(__cds_wfcq_dequeue_nonblocking, Obtained)
RACEGATE_URCU_GETS(__cds_wfcq_dequeue_with_state_blocking, Obtained)
RACEGATE_URCU_GETS(__cds_wfcq_dequeue_with_state_nonblocking, Obtained)
RACEGATE_URCU_GETS(__cds_wfcq_first_blocking, Obtained)
RACEGATE_URCU_GETS(__cds_wfcq_first_nonblocking, Obtained)
RACEGATE_URCU_GETS(__cds_wfcq_next_blocking, Obtained)
RACEGATE_URCU_GETS(__cds_wfcq_next_nonblocking, Obtained)
RACEGATE_URCU_GETS(cds_wfq_dequeue_blocking, Obtained)
RACEGATE_URCU_GETS(__cds_wfq_dequeue_blocking, Obtained)
RACEGATE_URCU_GETS(cds_wfs_first, Obtained)
RACEGATE_URCU_GETS(cds_wfs_next_blocking, Obtained)
RACEGATE_URCU_GETS(cds_wfs_next_nonblocking, Obtained)
RACEGATE_URCU_GETS(cds_wfs_pop_blocking, Obtained)
RACEGATE_URCU_GETS(cds_wfs_pop_with_state_blocking, Obtained)
RACEGATE_URCU_GETS(__cds_wfs_pop_blocking, Obtained)
RACEGATE_URCU_GETS(__cds_wfs_pop_nonblocking, Obtained)
RACEGATE_URCU_GETS(__cds_wfs_pop_with_state_blocking, Obtained)
RACEGATE_URCU_GETS(__cds_wfs_pop_with_state_nonblocking, Obtained)
RACEGATE_URCU_GETS(cds_lfs_pop_all_blocking, ObtainedList)
RACEGATE_URCU_GETS(__cds_lfs_pop_all, ObtainedList)

}  // namespace racegate::annotations
