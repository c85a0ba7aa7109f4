// What later versions of libstdc++ and libc++ have moved into their prebuilt parts.

#include <atomic>
#include <barrier>
#include <charconv>
#include <chrono>
#include <functional>
#include <latch>
#include <semaphore>
#include <string_view>
#if __has_include(<format>)
#include <format>
#endif

#include "testdata/programs/cxx_library/conflict.h"

namespace {

// Enough for some waits to end while they still spin.
constexpr int kRounds = 1000;

template <typename Word>
void TakeTurns() {
  std::atomic<Word> turn{0};
  const auto play = [&](Word self) {
    for (int i = 0; i < kRounds; ++i) {
      turn.wait(1 - self, racy ? std::memory_order_relaxed : std::memory_order_acquire);
      ++payload;  // RACE: wait_for_a_word, wait_by_proxy
      turn.store(1 - self, std::memory_order_release);
      turn.notify_one();
    }
  };
  RunThreads([&] { play(0); }, [&] { play(1); });
}

SCENARIO(wait_for_a_word, "race") { TakeTurns<int>(); }
SCENARIO(wait_by_proxy, "race") { TakeTurns<char>(); }

SCENARIO(timed_semaphores, "race") {
  std::binary_semaphore turns[] = {std::binary_semaphore(1), std::binary_semaphore(0)};
  const auto play = [&](int self) {
    for (int i = 0; i < kRounds; ++i) {
      while (!turns[self].try_acquire_for(std::chrono::seconds(1))) {
      }
      if (!racy) ++payload;
      turns[1 - self].release();
      if (racy) ++payload;  // RACE
    }
  };
  RunThreads([&] { play(0); }, [&] { play(1); });
}

SCENARIO(barrier_phases, "race") {
  std::barrier barrier(2);
  const auto play = [&](int self) {
    for (int i = 0; i < kRounds; ++i) {
      if (i % 2 == self || racy) ++payload;  // RACE
      barrier.arrive_and_wait();
    }
  };
  RunThreads([&] { play(0); }, [&] { play(1); });
}

SCENARIO(hashed_text, "race") {
  char text[40] = "a text that is long enough";
  USES_UP_TO(text[19], Use(std::hash<std::string_view>()({text, 20})));  // RACE
}

SCENARIO(parsed_number, "race") {
  char text[8] = "1.25e1";
  double number = 0;
  USES_UP_TO(text[5], std::from_chars(text, text + 6, number));  // RACE
}

#ifdef __cpp_lib_format

SCENARIO(formatted_argument, "race") {
  char text[8] = "abcdef";
  USES_UP_TO(text[3], Use(std::format("[{}]", std::string_view(text, 4)).size()));  // RACE
}

SCENARIO(formatted_output, "race") {
  char text[16] = {};
  USES_UP_TO(text[5], std::format_to(text, "[{}]", 1234));  // RACE
}

#endif

#if defined(_GLIBCXX_RELEASE) && _GLIBCXX_RELEASE >= 14

// The library expands a zone's rules as they are asked for, under a lock of its own.
SCENARIO(time_zones, "none") {
  const auto look_up = [](int year) {
    const std::chrono::sys_days day(std::chrono::year(year) / 7 / 1);
    REQUIRE(std::chrono::locate_zone("Europe/Paris")->get_info(day).abbrev == "CEST");
  };
  InTurn([&] { look_up(2024); }, [&] { look_up(2024); }, [&] { look_up(2090); });
}

#endif

}  // namespace
