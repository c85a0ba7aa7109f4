// Code that is generated at run time.

#include <stdint.h>
#include <sys/mman.h>

#include <initializer_list>

#include "testdata/harness/scenario.h"

namespace {

constexpr uint32_t kStore8 = 0xfd000000;   // str d0, [x0]
constexpr uint32_t kStore16 = 0x3d800000;  // str q0, [x0]
constexpr uint32_t kReturn = 0xd65f03c0;
constexpr size_t kPage = 64 << 10;

char tile[32];

uint32_t* MapCode(int protection, int sharing = MAP_PRIVATE) {
  void* code = mmap(nullptr, 2 * kPage, protection, sharing | MAP_ANONYMOUS, -1, 0);
  REQUIRE(code != MAP_FAILED);
  return static_cast<uint32_t*>(code);
}

void Write(uint32_t* code, std::initializer_list<uint32_t> words) {
  memcpy(code, words.begin(), words.size() * sizeof *code);
  __builtin___clear_cache(code, code + words.size());
}

// Kernels that store more than 8 bytes race.
void RunOnTwoThreads(uint32_t* code) {
  const auto kernel = reinterpret_cast<void (*)(char*)>(code);
  RunThreads([=] { kernel(tile); }, [=] { kernel(tile + 8); });
}

// RACY-REPORT: 8 bytes in common
SCENARIO(rewritten_between_protections, "race") {
  uint32_t* code = MapCode(PROT_READ | PROT_WRITE);
  Write(code, {kStore8, kReturn});
  mprotect(code, kPage, PROT_READ | PROT_EXEC);
  RunOnTwoThreads(code);
  mprotect(code, kPage, PROT_READ | PROT_WRITE);
  REQUIRE(code[0] == kStore8);
  if (racy) Write(code, {kStore16});
  mprotect(code, kPage, PROT_READ | PROT_EXEC);
  RunOnTwoThreads(code);
}

// RACY-REPORT: => str q0, [x0]
SCENARIO(instruction_is_shown, "race") {
  uint32_t* code = MapCode(PROT_READ | PROT_WRITE | PROT_EXEC);
  Write(code, {racy ? kStore16 : kStore8, kReturn});
  RunOnTwoThreads(code);
}

// RACY-REPORT: 8 bytes in common
SCENARIO(rewritten_in_place, "race") {
  uint32_t* code = MapCode(PROT_READ | PROT_WRITE | PROT_EXEC);
  Write(code, {kStore8, kReturn});
  RunOnTwoThreads(code);
  Write(code, {racy ? kStore16 : kStore8});
  RunOnTwoThreads(code);
}

// RACY-REPORT: 8 bytes in common
SCENARIO(branch_to_code_that_is_rewritten, "race") {
  uint32_t* code = MapCode(PROT_READ | PROT_WRITE);
  uint32_t* callee = code + kPage / sizeof *code;
  Write(code, {0x14000000 + kPage / sizeof *code});  // b callee
  mprotect(code, kPage, PROT_READ | PROT_EXEC);
  for (const uint32_t store : {kStore8, racy ? kStore16 : kStore8}) {
    mprotect(callee, kPage, PROT_READ | PROT_WRITE);
    Write(callee, {store, kReturn});
    mprotect(callee, kPage, PROT_READ | PROT_EXEC);
    RunOnTwoThreads(code);
  }
}

// A patch would show in the other mappings.
// RACY-REPORT: unchecked code ran: generated code
SCENARIO(shared_mapping, "unchecked") {
  uint32_t* code = MapCode(PROT_READ | PROT_WRITE | PROT_EXEC, racy ? MAP_SHARED : MAP_PRIVATE);
  Write(code, {kStore8, kReturn});
  RunOnTwoThreads(code);
}

}  // namespace
