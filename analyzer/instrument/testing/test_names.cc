// Each kind of GoogleTest test is announced by its full name, around the whole life of its fixture.

#include <gtest/gtest.h>

#include "analyzer/instrument/testing/recorder.h"

namespace {

TEST(Plain, Short) {}

class Fixture : public testing::Test {
 protected:
  Fixture() { recorder::arena[1] = 1; }
  ~Fixture() override { recorder::arena[2] = 1; }
};
TEST_F(Fixture, HasANameThatIsTooLongForAShortString) { __atomic_thread_fence(__ATOMIC_ACQUIRE); }

template <typename T>
class Typed : public testing::Test {};
TYPED_TEST_SUITE(Typed, int);
TYPED_TEST(Typed, Runs) {}

class Valued : public testing::TestWithParam<int> {};
TEST_P(Valued, Runs) {}
INSTANTIATE_TEST_SUITE_P(Two, Valued, testing::Values(1, 2));

class Registered : public testing::Test {
  void TestBody() override {}
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  testing::RegisterTest("Made", "ByHand", nullptr, nullptr, __FILE__, __LINE__,
                        []() -> Registered* { return new Registered; });
  return !recorder::Traces(
      "all tests", [] { [[maybe_unused]] const int status = RUN_ALL_TESTS(); },
      "test:Plain.Short test:. "
      "test:Fixture.HasANameThatIsTooLongForAShortString write:1+1 fence:acquire write:2+1 test:. "
      "test:Typed/0.Runs test:. test:Two/Valued.Runs/0 test:. test:Two/Valued.Runs/1 test:. "
      "test:Made.ByHand test:.");
}
