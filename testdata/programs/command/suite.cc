// A GoogleTest suite that knows nothing of racegate.

#include <gtest/gtest.h>
#include <pthread.h>

#include <cstdlib>

namespace {

int counter;

void Twice(void* (*body)(void*), bool at_once) {
  pthread_t other;
  ASSERT_EQ(pthread_create(&other, nullptr, body, nullptr), 0);
  if (at_once) body(nullptr);
  pthread_join(other, nullptr);
  if (!at_once) body(nullptr);
}

void* Set(void* /*unused*/) {
  counter = 1;
  return nullptr;
}

void* Clear(void* /*unused*/) {
  counter = 0;
  return nullptr;
}

TEST(Counter, Ordered) {
  Twice(Set, false);
  EXPECT_EQ(counter, 1);
}

TEST(Counter, Racy) {
  Twice(Set, true);
  EXPECT_EQ(counter, 1);
}

TEST(CounterDeathTest, OrderedThenDies) { EXPECT_DEATH((Twice(Clear, false), std::abort()), ""); }

TEST(CounterDeathTest, RacyThenDies) { EXPECT_DEATH((Twice(Clear, true), std::abort()), ""); }

}  // namespace
