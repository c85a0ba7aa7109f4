// What must hold with any allocator.

#include <new>

#include "testdata/programs/sync/handover.h"

// Only a home-made allocator has these.
extern "C" __attribute__((weak)) long LiveBlocks();
extern "C" __attribute__((weak)) void CountUnderLock(bool locks);

namespace {

// Large blocks too, which no thread's cache holds, so that the allocator takes its locks.
void Churn() {
  for (int i = 0; i < 100; ++i) {
    auto* block = static_cast<char*>(malloc(16 + 700 * i));
    *Opaque(block) = 1;
    block = static_cast<char*>(reallocarray(block, 2, 20 + 300 * i));
    REQUIRE(*Opaque(block) == 1);
    free(block);
    delete[] Opaque(new char[16 + 700 * i]());
    free(strdup(Opaque("from libc")));
  }
}

SCENARIO(locks_order_nothing, "race") {
  int cell = 0;
  InTurn([&] { *Opaque(&cell) = 1, Churn(); },     // RACE
         [&] { Churn(), Use(racy ? cell : 0); });  // RACE
}

// The second thread ends after the first, and is joined before it.
SCENARIO(locks_at_the_end_of_a_thread_order_nothing, "race") {
  static int cell;
  const auto first = [](void*) -> void* { return Churn(), cell = 1, nullptr; };  // RACE
  pthread_t thread;
  pthread_create(&thread, nullptr, first, nullptr);
  RunThreads([] { Churn(), usleep(200'000); });
  if (racy) Use(cell);  // RACE
  pthread_join(thread, nullptr);
}

SCENARIO(delete_is_a_write, "race") {
  int* const block = Opaque(new int());
  InTurn([=] { Use(racy ? *block : 0), Churn(); },  // RACE
         [=] { Churn(), delete block; });           // RACE
}

SCENARIO(new_is_a_write, "race") {
  static int* published;
  InTurn([] { __atomic_store_n(&published, new int, __ATOMIC_RELAXED); },  // RACE
         [] {
           if (racy) *__atomic_load_n(&published, __ATOMIC_RELAXED) = 1;  // RACE
         });
}

SCENARIO(free_is_a_write, "race") {
  int* const block = Opaque(static_cast<int*>(calloc(4, sizeof(int))));
  InTurn([=] { Use(racy ? block[3] : 0), Churn(); },  // RACE
         [=] { Churn(), free(block); });              // RACE
}

SCENARIO(reused_blocks_have_no_history, "none") {
  RunThreads(Churn, Churn, Churn);
  InTurn(Churn, Churn, Churn);
}

SCENARIO(each_free_arrives_at_once, "none") {
  if (LiveBlocks == nullptr) return;
  const long before = LiveBlocks();
  int* const block = Opaque(new int());
  REQUIRE(LiveBlocks() == before + 1);
  *block = 1;
  delete block;
  REQUIRE(LiveBlocks() == before);
}

SCENARIO(checking_goes_on_after_bad_alloc, "race") {
  static int cell;
  InTurn([] { cell = 1; },  // RACE
         [] {
           try {
             Use(operator new(size_t{1} << 60));
           } catch (const std::bad_alloc&) {
             Use(racy ? cell : 0);  // RACE
           }
         });
}

// RACY-REPORT: calls
SCENARIO(race_inside_the_allocator, "race") {
  CountUnderLock(!racy);
  InTurn(Churn, Churn);
}

}  // namespace
